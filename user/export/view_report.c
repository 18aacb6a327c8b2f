/* The sections of a text report, in their order. */
#include "base/order.h"
#include "export/format.h"
#include "export/report.h"
#include "export/views.h"
#include "profile/threads.h"

#define THREADS 20
#define SAMPLED_ROWS_A_THREAD 10

struct thread {
	const struct track *track;
	struct profile *profile;
};

static int busiest_first(const void *one, const void *other)
{
	const uint64_t *a = ((const struct thread *)one)->profile->total;
	const uint64_t *b = ((const struct thread *)other)->profile->total;
	return ORDER(b[COST_TIME], a[COST_TIME]) ?: ORDER(b[COST_CPU], a[COST_CPU]);
}

static void view_threads(const struct view *whole, const struct thread_profiles *collected)
{
	uint32_t count;
	const struct thread_profile *list = thread_profiles_list(collected, &count);
	g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(struct thread));
	for (uint32_t i = 0; i < count; i++) {
		struct thread thread = { catalog_track(whole->profile->catalog, list[i].track),
					 collector_profile(list[i].collector) };
		const uint64_t *total = thread.profile->total;
		if (total[COST_CALLS] || total[COST_TIME] || total[COST_SAMPLES])
			g_array_append_val(threads, thread);
		else
			profile_destroy(thread.profile);
	}
	g_array_sort(threads, busiest_first);
	uint32_t shown = MIN(threads->len, MAX(whole->top, THREADS));
	for (uint32_t i = 0; i < threads->len; i++) {
		const struct thread *thread = &g_array_index(threads, struct thread, i);
		g_autoptr(Profile) profile = thread->profile;
		if (i >= shown)
			continue;
		struct view view = *whole;
		view.profile = profile;
		page_heading(view.page, "== Thread %u (%s) of process %u (%s)", thread->track->tid,
			     thread->track->thread_name, thread->track->pid,
			     thread->track->process_name);
		view_traced(&view);
		view.top = view.top ?: SAMPLED_ROWS_A_THREAD;
		view_hotspots(&view);
	}
	page_hidden(whole->page, threads->len - shown, "thread");
}

static void view_title(const struct view *view)
{
	const struct profile *profile = view->profile;
	const struct run *run = &profile->catalog->run;
	g_autoptr(Grid) grid = grid_create(NULL);
	g_autofree char *prefix =
		g_strdup_printf("%s%s%s of ", run->label, *run->label ? ": " : "",
				text_duration((double)(profile->end - profile->begin)).text);
	grid_label(grid, (struct label){ prefix, run->target, .verbatim = true });
	page_grid(view->page, 0, grid);
	if (profile->within)
		page_paragraph(view->page, 0, STYLE_PLAIN,
			       "Every figure counts only what happened inside the --within calls.");
}

static void view_notes(const struct view *view)
{
	const struct profile *profile = view->profile;
	if (!profile->function_count)
		page_heading(view->page, "Nothing was recorded: the target made no traced call and "
					 "was never sampled on a CPU");
	if (profile->notes->len || profile->resident_count)
		g_string_append_c(view->page->text, '\n');
	if (profile->resident_count)
		page_paragraph(view->page, 0, STYLE_PLAIN, "Resident memory: mean %s, peak %s.",
			       text_bytes((double)profile->resident_mean).text,
			       text_bytes((double)profile->resident_peak).text);
	for (uint32_t i = 0; i < profile->notes->len; i++) {
		const char *note = profile->notes->pdata[i];
		page_paragraph(view->page, 0, i < profile->loss_notes ? STYLE_WARNING : STYLE_PLAIN,
			       "%s", note);
	}
}

static void view_each_row(const struct view *view,
			  void (*show)(const struct view *, const struct function_profile *))
{
	uint32_t hidden;
	g_autoptr(GPtrArray) rows = view->profile->total[COST_CALLS]
					    ? view_traced_rows(view, &hidden)
					    : view_sampled_rows(view, &hidden);
	for (uint32_t i = 0; i < rows->len; i++)
		show(view, rows->pdata[i]);
}

void view_report(struct page *page, const struct export_job *job, bool with_slow_calls)
{
	const struct report_options *options = job->options;
	struct view view = { page, job->profile, report_sort_key(options), options->sort != NULL,
			     options->top };
	view_title(&view);
	view_traced(&view);
	view_hotspots(&view);
	if (options->tree) {
		page_heading(page, "Call tree");
		view_tree(&view, 0, 0);
	}
	if (options->callers)
		view_each_row(&view, view_callers);
	if (options->histogram)
		view_each_row(&view, view_histogram);
	if (job->threads)
		view_threads(&view, job->threads);
	view_waits(&view);
	view_memory(&view);
	view_lines(&view);
	if (job->slow_calls)
		view_slow_calls(&view, job->slow_calls, with_slow_calls);
	view_notes(&view);
}
