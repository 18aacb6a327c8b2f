#include "cli/report_filter.h"

#include "base/near_names.h"
#include "base/text.h"
#include "export/names.h"
#include "plan/plan.h"

enum {
	OPTION_THREAD = 0x400,
	OPTION_FROM,
	OPTION_TO,
	OPTION_WITHIN,
	OPTION_LINES,
};

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "Filters:" },
	{ "functions", 'f', "LIST", 0,
	  "Keep the calls of these, and the samples inside them: [ALIAS=][OBJECT:]NAME, ... with "
	  "globs" },
	{ "exclude", 'x', "LIST", 0, "Leave these out; their time goes to their callers" },
	{ "within", OPTION_WITHIN, "FUNC", 0, "Count only what happens inside calls of FUNC" },
	{ "lines", OPTION_LINES, "FUNC[,FUNC]", 0, "Time by source line" },
	{ "pid", 'p', "LIST", 0, "Keep these processes, by id or name" },
	{ "process", 0, NULL, OPTION_ALIAS },
	{ "thread", OPTION_THREAD, "LIST", 0, "Keep these threads, by id or name" },
	{ "tid", 0, NULL, OPTION_ALIAS },
	{ "from", OPTION_FROM, "TIME", 0, "Begin this long after the start of the run" },
	{ "to", OPTION_TO, "TIME", 0, "End this long after the start of the run" },
	{ 0 },
};

static error_t add_patterns(struct argp_state *state, const char *list, uint32_t roles)
{
	struct selection *selection = state->input;
	g_autoptr(GError) error = NULL;
	selection->roles |= roles;
	return patterns_add(selection->patterns, list, roles, &error)
		       ? 0
		       : cli_refuse(state, "%s", error->message);
}

static error_t add_names(struct argp_state *state, const char *option, const char *list,
			 GPtrArray *names)
{
	g_auto(GStrv) items = g_strsplit_set(list, ",\n", -1);
	guint before = names->len;
	for (char **item = items; *item; item++)
		if (*g_strstrip(*item))
			g_ptr_array_add(names, g_strdup(*item));
	return names->len > before ? 0 : cli_refuse(state, "%s: give an id or a name", option);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct selection *selection = state->input;
	switch (key) {
	case ARGP_KEY_INIT:
		*selection = (struct selection){
			.patterns = patterns_create(),
			.threads = g_ptr_array_new_with_free_func(g_free),
			.processes = g_ptr_array_new_with_free_func(g_free),
			.to = UINT64_MAX,
			.matched = g_hash_table_new(NULL, NULL),
			.aliases = g_hash_table_new(NULL, NULL),
			.traced = g_hash_table_new(NULL, NULL),
			.within = g_hash_table_new(NULL, NULL),
		};
		return 0;
	case 'f':
		return add_patterns(state, argument, ROLE_TRACE);
	case 'x':
		return add_patterns(state, argument, ROLE_EXCLUDE);
	case OPTION_WITHIN:
		return add_patterns(state, argument, ROLE_WITHIN);
	case OPTION_LINES:
		return add_patterns(state, argument, ROLE_LINES);
	case 'p':
		return add_names(state, "--pid", argument, selection->processes);
	case OPTION_THREAD:
		return add_names(state, "--thread", argument, selection->threads);
	case OPTION_FROM:
		return cli_parse_duration(state, "--from", argument, &selection->from);
	case OPTION_TO:
		return cli_parse_duration(state, "--to", argument, &selection->to);
	case ARGP_KEY_END:
		return selection->from < selection->to
			       ? 0
			       : cli_refuse(state, "--to must be later than --from");
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp selection_parser = { options, parse_option };

void selection_clear(struct selection *selection)
{
	g_clear_pointer(&selection->patterns, g_ptr_array_unref);
	g_clear_pointer(&selection->threads, g_ptr_array_unref);
	g_clear_pointer(&selection->processes, g_ptr_array_unref);
	g_clear_pointer(&selection->matched, g_hash_table_unref);
	g_clear_pointer(&selection->aliases, g_hash_table_unref);
	g_clear_pointer(&selection->traced, g_hash_table_unref);
	g_clear_pointer(&selection->within, g_hash_table_unref);
}

static void read_remarks(struct selection *selection)
{
	struct catalog *catalog = selection->catalog;
	for (; selection->remarks_seen < catalog->remarks->len; selection->remarks_seen++) {
		const struct remark *remark = catalog_remark(catalog, selection->remarks_seen);
		gpointer function = GUINT_TO_POINTER(remark->function);
		if (remark->kind == REMARK_ALIAS)
			g_hash_table_insert(selection->aliases, function, (gpointer)remark->text);
		if (remark->kind == REMARK_TRACED)
			g_hash_table_add(selection->traced, function);
		if (remark->kind != REMARK_WITHIN || !function)
			continue;
		/* A new --within takes the place of the recorded one. */
		if (selection->roles & ROLE_WITHIN)
			catalog_withdraw_remark(catalog, selection->remarks_seen);
		else
			g_hash_table_add(selection->within, function);
	}
}

static bool matches_function(const struct selection *selection, const struct pattern *pattern,
			     uint32_t id)
{
	const struct function *function = catalog_function(selection->catalog, id);
	const char *alias = g_hash_table_lookup(selection->aliases, GUINT_TO_POINTER(id));
	if (pattern->is_python ? function->kind != FUNCTION_PYTHON
			       : !pattern_matches_object(pattern, function->object))
		return false;
	if (pattern->roles & ROLE_WITHIN &&
	    !g_hash_table_contains(selection->traced, GUINT_TO_POINTER(id)))
		return false;
	return pattern_matches_name(pattern, function->name) ||
	       (alias && pattern_matches_name(pattern, alias));
}

static enum verdict judge_function(void *self, uint32_t id)
{
	struct selection *selection = self;
	struct catalog *catalog = selection->catalog;
	uint32_t roles = 0;
	read_remarks(selection);
	for (guint i = 0; i < selection->patterns->len; i++) {
		struct pattern *pattern = selection->patterns->pdata[i];
		if (!matches_function(selection, pattern, id))
			continue;
		g_hash_table_add(selection->matched, pattern);
		roles |= pattern->roles;
		if (pattern->alias)
			catalog_add_remark(catalog,
					   (struct remark){ pattern->alias, id, REMARK_ALIAS });
	}
	/* Without the calls of the recorded --within function, nothing would lie inside it. */
	if (g_hash_table_contains(selection->within, GUINT_TO_POINTER(id)))
		roles = (roles & ~ROLE_EXCLUDE) | ROLE_WITHIN;
	if (roles & ROLE_EXCLUDE)
		return VERDICT_EXCLUDED;
	if (roles & ROLE_WITHIN)
		catalog_add_remark(catalog, (struct remark){ NULL, id, REMARK_WITHIN });
	if (roles & ROLE_LINES)
		catalog_add_remark(catalog, (struct remark){ NULL, id, REMARK_LINES });
	selection->remarks_seen = catalog->remarks->len;
	return roles || !(selection->roles & ROLE_TRACE) ? VERDICT_CHOSEN : VERDICT_PASSED_OVER;
}

static bool matches_any(struct selection *selection, const GPtrArray *items, uint32_t id,
			const char *name)
{
	bool any = !items->len;
	for (guint i = 0; i < items->len; i++) {
		guint64 number;
		bool is_id = g_ascii_string_to_unsigned(items->pdata[i], 10, 0, UINT32_MAX, &number,
							NULL);
		if (is_id ? number != id : !g_pattern_match_simple(items->pdata[i], name))
			continue;
		g_hash_table_add(selection->matched, items->pdata[i]);
		any = true;
	}
	return any;
}

static bool keeps_track(void *self, const struct track *track)
{
	struct selection *selection = self;
	return matches_any(selection, selection->processes, track->pid, track->process_name) &&
	       matches_any(selection, selection->threads, track->tid, track->thread_name);
}

struct filter *selection_filter(struct selection *selection, struct catalog *catalog,
				struct event_sink next)
{
	bool by_track = selection->threads->len || selection->processes->len;
	if (!selection->patterns->len && !by_track && !selection->from &&
	    selection->to == UINT64_MAX)
		return NULL;
	if (by_track && catalog->run.features & RUN_HITS)
		catalog_note(catalog, 0, "Line hits are those of all threads.");
	/* It holds from the start, though its function may come up later in the capture. */
	if (selection->roles & ROLE_WITHIN)
		catalog_add_remark(catalog, (struct remark){ .kind = REMARK_WITHIN });
	selection->catalog = catalog;
	struct filter_rules rules = {
		.from = selection->from,
		.to = selection->to,
		.needs_chosen = selection->roles & ROLE_TRACE,
		.judge_function = judge_function,
		.keeps_track = keeps_track,
		.self = selection,
	};
	return filter_create(catalog, rules, next);
}

static bool refuse_pattern(const struct selection *selection, const struct pattern *pattern,
			   GError **error)
{
	bool within = pattern->roles & ROLE_WITHIN;
	struct near_names near = { 0 };
	for (uint32_t id = 1; id < selection->catalog->functions->len; id++) {
		const char *full = catalog_function(selection->catalog, id)->name;
		g_autofree char *name = name_without_parameters(full);
		if (!within || g_hash_table_contains(selection->traced, GUINT_TO_POINTER(id)))
			near_names_add(&near, name_distance(pattern->name, name), name);
	}
	g_autoptr(GString) advice = g_string_new(NULL);
	near_names_finish(&near, advice, ": `btprof report --top 0` lists those that it has");
	return fail(error, "the capture has no %sfunction '%s'%s", within ? "traced " : "",
		    pattern->text, advice->str);
}

static bool check_patterns(const struct selection *selection, GError **error)
{
	for (guint i = 0; i < selection->patterns->len; i++) {
		const struct pattern *pattern = selection->patterns->pdata[i];
		if (!(pattern->roles & ROLE_EXCLUDE) &&
		    !g_hash_table_contains(selection->matched, pattern))
			return refuse_pattern(selection, pattern, error);
	}
	return true;
}

static bool check_names(const struct selection *selection, const GPtrArray *items, const char *kind,
			GError **error)
{
	for (guint i = 0; i < items->len; i++)
		if (!g_hash_table_contains(selection->matched, items->pdata[i]))
			return fail(
				error,
				"the capture has no %s '%s': `btprof report --per-thread` lists "
				"those that it has",
				kind, (const char *)items->pdata[i]);
	return true;
}

bool selection_check(const struct selection *selection, const struct filter *filter, GError **error)
{
	if (selection->from > filter_run_length(filter))
		return fail(error, "--from is past the end of the capture, which lasts %s",
			    text_duration((double)filter_run_length(filter)).text);
	return check_patterns(selection, error) &&
	       check_names(selection, selection->processes, "process", error) &&
	       check_names(selection, selection->threads, "thread", error);
}
