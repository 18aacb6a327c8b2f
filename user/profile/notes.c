/* Says in words whatever makes a figure less than whole. */
#include "base/text.h"
#include "profile/tallies.h"

#include <inttypes.h>

static GString *next_clause(GString *note)
{
	return note->len ? g_string_append(note, "; ") : note;
}

static void note_tracing_time(GString *note, const struct profile *profile,
			      const struct function_profile *row)
{
	uint64_t run = profile->end - profile->begin;
	if (!row->traced || row->traced_for >= run)
		return;
	g_string_append_printf(
		next_clause(note), "%straced for %s of %s", row->over_budget ? "over budget: " : "",
		text_duration((double)row->traced_for).text, text_duration((double)run).text);
	if (row->total[COST_SAMPLES])
		g_string_append_printf(note, ", sampled ~%s of CPU in all",
				       text_duration((double)row->total[COST_CPU]).text);
}

void add_function_note(const struct collector *collector, const struct profile *profile,
		       struct function_profile *row)
{
	const GString *remark = remarks_about(collector->remarks, row->function)->note;
	GString *note = g_string_new(remark ? remark->str : "");
	if (row->ends[EXIT_UNFINISHED])
		g_string_append_printf(next_clause(note), "%" PRIu64 " unfinished, %s%s so far",
				       row->ends[EXIT_UNFINISHED],
				       row->ends[EXIT_UNFINISHED] > 1 ? "up to " : "",
				       text_duration((double)row->longest_unfinished).text);
	if (row->ends[EXIT_UNWOUND])
		g_string_append_printf(next_clause(note), "%" PRIu64 " unwound",
				       row->ends[EXIT_UNWOUND]);
	/* That the budget cut its open calls short goes without saying. */
	if (row->ends[EXIT_UNKNOWN] && !(row->over_budget && row->durations->count))
		g_string_append_printf(next_clause(note), "%" PRIu64 " with no end seen",
				       row->ends[EXIT_UNKNOWN]);
	row->brief_note = note->len;
	note_tracing_time(note, profile, row);
	row->note = g_string_free(note, FALSE);
}

#define add_note(profile, ...) g_ptr_array_add((profile)->notes, g_strdup_printf(__VA_ARGS__))

static void note_losses(struct profile *profile)
{
	static const char *const kinds[LOSS_KINDS] = {
		[LOSS_CALLS] = "entry and exit records: counts and times are lower bounds",
		[LOSS_SAMPLES] = "samples",
		[LOSS_WAITS] = "waits: waiting times are lower bounds",
		[LOSS_HEAP] = "heap records: the peak and the leaks may be wrong",
		[LOSS_OTHER] = "other records",
	};
	for (int kind = 0; kind < LOSS_KINDS; kind++)
		if (profile->lost[kind])
			add_note(profile, "Lost %" PRIu64 " %s.", profile->lost[kind], kinds[kind]);
}

static void note_budget(struct profile *profile)
{
	uint32_t count = 0;
	for (uint32_t i = 0; i < profile->function_count; i++)
		count += profile->functions[i].over_budget;
	if (count)
		add_note(profile,
			 "Functions that the budget stopped tracing, whose counts and times are "
			 "lower bounds: %u.",
			 count);
}

void add_run_notes(const struct collector *collector, struct profile *profile)
{
	note_losses(profile);
	note_budget(profile);
	profile->loss_notes = profile->notes->len;
	if (profile->overhead)
		add_note(profile,
			 profile->raw
				 ? "Times include about %s of probe cost."
				 : "%s of probe cost was taken out of the times (--raw keeps it).",
			 text_duration((double)profile->overhead).text);
	if (profile->probe_samples)
		add_note(profile, "Samples that fell in probes, and were left out: %" PRIu64 ".",
			 profile->probe_samples);
	if (profile->cut_samples)
		add_note(profile, "Samples with a cut stack: %" PRIu64 " of %" PRIu64 ".",
			 profile->cut_samples, profile->total[COST_SAMPLES]);
	if (profile->within && keyed_count(&collector->hits))
		add_note(profile, "Line hits are counted outside --within too.");
	if (collector->flattened)
		add_note(profile, "The call tree shows its deepest calls side by side.");
	for (uint32_t id = 1; !collector->options.whole && id < collector->catalog->remarks->len;
	     id++) {
		const struct remark *remark = catalog_remark(collector->catalog, id);
		if (remark->kind == REMARK_NOTE && !remark->function)
			add_note(profile, "%s", remark->text);
	}
}
