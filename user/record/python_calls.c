#include "record/python_calls.h"

#include "base/system.h"
#include "base/text.h"
#include "python/sites.h"
#include "python/tables.h"
#include "record/budget.h"
#include "record/calibration.h"
#include "record/pairing.h"
#include "record/probes.h"
#include "record/python_selection.h"
#include "record/stacks.h"

#include "python.skel.h"

/* Untraced calls tell of their cost this rarely, unless a native call's time depends on it. */
#define UNREPORTED_LIMIT (100 * 1000)
/* About what the program adds to the kernel's cost of a hit; only for the user's information. */
#define LOOKUP_COST 300
/* PyTraceBack_Here's sp is below that of the eval loop's other probes by less than this. */
#define TRACEBACK_DEPTH 128
#define BUDGET_PERIOD SECOND
/* The probes serve all Python functions, so they have one account. */
#define BUDGET_ACCOUNT 1

struct python_calls {
	struct python *python;
	struct recording *recording;
	struct python_selection *selection;
	struct python_bpf *skeleton;
	struct budget *budget;
	uint64_t reviewed;
	struct id_map callers; /* tid -> the whole stack for its next entry, plus 1 */
	bool requested, attached, jit_seen;
};

struct python_calls *python_calls_create(struct python *python)
{
	struct python_calls *calls = g_new0(struct python_calls, 1);
	const struct record_options *options = python->recording->options;
	calls->python = python;
	calls->recording = python->recording;
	calls->selection = python_selection_create(calls->recording);
	calls->requested = !python_selection_is_empty(calls->selection);
	/* Leaving a function out would save nothing, so no budget applies unasked. */
	if (options->budget_given && options->budget > 0)
		calls->budget = budget_create(options->budget, g_get_num_processors(),
					      budget_read_cpu_wait);
	return calls;
}

void python_calls_destroy(struct python_calls *calls)
{
	python_bpf__destroy(calls->skeleton);
	python_selection_destroy(calls->selection);
	budget_destroy(calls->budget);
	id_map_clear(&calls->callers);
	g_free(calls);
}

bool python_calls_requested(const struct python_calls *calls)
{
	return calls->requested;
}

static bool traces_native_calls(const struct record_options *options)
{
	for (guint i = 0; i < options->patterns->len; i++)
		if (!((const struct pattern *)options->patterns->pdata[i])->is_python)
			return true;
	return options->adjustable;
}

static bool calibrate_program(struct python_calls *calls, GError **error)
{
	const struct probe_costs *costs = &calls->recording->costs;
	struct python_bpf__bss *settings = calls->skeleton->bss;
	uint32_t hit;
	if (!calibrate_quiet(calls->recording, calls->skeleton->progs.on_python_probe,
			     PYTHON_CALIBRATION, &hit, error))
		return false;
	settings->cost_before = MIN(costs->before, hit);
	settings->emulated_after = hit - settings->cost_before;
	settings->stepped_after = settings->emulated_after + costs->stepped - costs->emulated;
	return true;
}

static bool load(struct python_calls *calls, GError **error)
{
	const struct recording *recording = calls->recording;
	struct python_bpf *skeleton = python_bpf__open();
	if (skeleton) {
		skeleton->rodata->with_stacks = recording->options->stacks;
		skeleton->rodata->unreported_limit =
			traces_native_calls(recording->options) ? 0 : UNREPORTED_LIMIT;
	}
	if (programs_load(recording->programs, skeleton ? skeleton->skeleton : NULL,
			  "tracing Python", error))
		calls->skeleton = skeleton;
	else
		python_bpf__destroy(skeleton);
	return calls->skeleton && calibrate_program(calls, error);
}

bool python_calls_prepare(struct python_calls *calls, GError **error)
{
	if (python_selection_roles(calls->selection) & ROLE_HITS)
		return fail_usage(error,
				  "--hits counts native lines only; without it, --lines gives "
				  "the time of each Python line");
	if (calls->requested && calls->recording->options->arguments)
		catalog_note(calls->recording->catalog, 0,
			     "--args does not read Python's arguments");
	return !calls->requested || load(calls, error);
}

static void tell_cost(const struct python_calls *calls, const struct python_build *build)
{
	const struct probe_costs *costs = &calls->recording->costs;
	/* An interpreter's first site is an entry, and its first exit is the ordinary return. */
	const struct python_site *entry = &g_array_index(build->sites, struct python_site, 0);
	const struct python_site *exit = entry + 1;
	while (exit->kind != PYTHON_LEAVING && exit->kind != PYTHON_LEFT)
		exit++;
	uint32_t cost = 2 * LOOKUP_COST + (entry->emulated ? costs->emulated : costs->stepped) +
			(exit->emulated ? costs->emulated : costs->stepped);
	if (!calls->recording->options->adjustable)
		say("CPython %s: the probes add about %s to every Python call, traced or not",
		    build->interpreter->version, text_duration(cost).text);
}

bool python_calls_find_sites(struct python_calls *calls, struct python_build *build)
{
	if (!build->sites && !build->untraceable) {
		GError *cause = NULL;
		build->sites = python_sites_find(build->interpreter, &cause);
		build->untraceable = cause;
		if (cause)
			python_refuse(calls->python, cause);
		else
			tell_cost(calls, build);
	}
	return build->sites;
}

bool python_calls_attach(struct python_calls *calls, struct python_process *process, GError **error)
{
	struct python_build *build = process->build;
	if (process->probes || process->image->ended ||
	    python_selection_is_empty(calls->selection) || !python_calls_find_sites(calls, build))
		return true;
	g_autofree uint64_t *offsets = g_new0(uint64_t, build->sites->len);
	g_autofree uint64_t *payloads = g_new(uint64_t, build->sites->len);
	for (guint i = 0; i < build->sites->len; i++) {
		const struct python_site *site =
			&g_array_index(build->sites, struct python_site, i);
		binary_offset_of(build->interpreter->binary, site->address, &offsets[i]);
		payloads[i] = site->kind | (site->emulated ? 0 : PYTHON_SITE_STEPPED) |
			      (uint64_t)site->pushed << PYTHON_SITE_PUSHED_SHIFT;
	}
	struct probe_request request = {
		.program = calls->skeleton->progs.on_python_probe,
		.image = process->image,
		.object = build->object,
		.count = build->sites->len,
		.offsets = offsets,
		.payloads = payloads,
	};
	process->probes = probes_attach(calls->recording->probes, &request, error);
	calls->attached = true;
	return process->probes;
}

void python_calls_judge(struct python_calls *calls, struct python_process *process,
			struct python_code *code)
{
	code->wanted = python_selection_wants(calls->selection, process, code);
	python_process_give_verdict(process, code);
}

static uint64_t open_call_key(const struct hit *hit)
{
	return id_map_mix(hit->token) + hit->record->tid;
}

static void end_call(struct python_calls *calls, struct python_process *process,
		     const struct hit *hit, enum exit_kind kind)
{
	if (id_map_remove(&process->open_calls, open_call_key(hit)))
		pairing_exit(calls->recording->pairing, hit, kind, NULL);
}

static void begin_call(struct python_calls *calls, struct python_process *process,
		       const struct hit *hit, struct python_code *code, uint32_t callers)
{
	const struct python_call *call = (const struct python_call *)hit->record;
	struct entry entry = { python_code_function(process, code) };
	struct python_code *caller = python_process_code(process, hit->record, call->caller.code);
	if (callers) {
		entry.stack = callers - 1;
		entry.flags = ENTER_WHOLE_STACK;
	} else if (caller) {
		entry.stack = catalog_add_stack(
			calls->recording->catalog, 0,
			python_code_location(process, caller, call->caller.instruction));
	}
	end_call(calls, process, hit, EXIT_UNKNOWN);
	*id_map_slot(&process->open_calls, open_call_key(hit)) = true;
	pairing_enter(calls->recording->pairing, hit, &entry);
}

/* throw() and close() resume a generator with an exception, so that it passes no RESUME. */
static void take_exception(struct python_calls *calls, struct python_process *process,
			   struct hit *hit, struct python_code *code)
{
	const struct python_call *call = (const struct python_call *)hit->record;
	if (call->header.site == PYTHON_EXCEPTION && call->header.flags & PYTHON_CALL_GENERATOR &&
	    !id_map_get(&process->open_calls, open_call_key(hit))) {
		hit->frame += TRACEBACK_DEPTH;
		begin_call(calls, process, hit, code, 0);
	}
	const GByteArray *handlers = code->parts[PYTHON_HANDLERS];
	if (!handler_table_covers(handlers->data, handlers->len, call->frame.instruction))
		end_call(calls, process, hit, EXIT_UNWOUND);
}

static void warn_of_jit(struct python_calls *calls)
{
	if (calls->jit_seen)
		return;
	calls->jit_seen = true;
	python_refuse(calls->python,
		      g_error_new_literal(BTPROF_ERROR, ERROR_FAILED,
					  "CPython's JIT is on, and the calls that it has compiled "
					  "are not counted; run the program with PYTHON_JIT=0"));
}

void python_calls_take(struct python_calls *calls, struct python_process *process,
		       const struct record *record, size_t size)
{
	if (record->site == PYTHON_CALLERS) {
		*id_map_slot(&calls->callers, record->tid) =
			stacks_resolve(calls->recording->stacks, process->image, record, size)
				.stack +
			1;
		return;
	}
	const struct python_call *call = (const struct python_call *)record;
	struct hit hit = { process->image, record, call->sp, .token = call->token };
	python_process_follow_fiber(process, record, call->fiber);
	pairing_charge(calls->recording->pairing, process->image, record, call->unreported);
	if (calls->budget)
		budget_charge(calls->budget, BUDGET_ACCOUNT, record->tid, call->unreported);
	if (record->site == PYTHON_LEFT) {
		end_call(calls, process, &hit,
			 record->flags & PYTHON_CALL_UNWOUND ? EXIT_UNWOUND : EXIT_RETURNED);
	} else if (record->site == PYTHON_COMPILED) {
		warn_of_jit(calls);
	} else if (record->site != PYTHON_COST_ALONE) {
		uint32_t callers = id_map_remove(&calls->callers, record->tid);
		struct python_code *code = python_process_code(process, record, call->frame.code);
		if (!code || !code->wanted)
			return;
		/* From 3.15, making a generator expression passes a RESUME that is no call. */
		if (record->site != PYTHON_RESUME)
			take_exception(calls, process, &hit, code);
		else if (call->frame.instruction >= code->first_traceable)
			begin_call(calls, process, &hit, code, callers);
	}
}

/* Brings every process's verdicts and probes into line with the selection. */
static bool apply_selection(struct python_calls *calls, GError **error)
{
	GHashTableIter processes;
	g_hash_table_iter_init(&processes, calls->python->processes);
	for (struct python_process *process;
	     g_hash_table_iter_next(&processes, NULL, (void **)&process);) {
		for (guint i = 0; i < process->codes->len; i++) {
			struct python_code *code = process->codes->pdata[i];
			if (code->file &&
			    code->wanted != python_selection_wants(calls->selection, process, code))
				python_calls_judge(calls, process, code);
		}
		if (python_selection_is_empty(calls->selection) && process->probes)
			probes_detach(calls->recording->probes, g_steal_pointer(&process->probes));
		if (!python_calls_attach(calls, process, error))
			return false;
	}
	return true;
}

bool python_calls_set_traced(struct python_calls *calls, uint32_t function, bool traced,
			     GError **error)
{
	if (traced && !calls->skeleton && !load(calls, error))
		return false;
	python_selection_change(calls->selection, function, traced ? PROBES_ADDED : PROBES_REMOVED);
	return apply_selection(calls, error);
}

void python_calls_review(struct python_calls *calls, uint64_t now)
{
	if (!calls->budget || now < calls->reviewed + BUDGET_PERIOD)
		return;
	g_autoptr(GArray) over = budget_review(calls->budget, now - calls->reviewed);
	calls->reviewed = now;
	/* Without its --within function a run would count nothing more. */
	budget_cover(calls->budget, BUDGET_ACCOUNT,
		     !(python_selection_roles(calls->selection) & ROLE_WITHIN));
	if (!over->len)
		return;
	catalog_note(calls->recording->catalog, 0,
		     "the Python probes cost more than --budget allows, and were taken out");
	python_selection_drop_all(calls->selection, PROBES_OVER_BUDGET);
	apply_selection(calls, NULL);
}

void python_calls_begin_window(struct python_calls *calls)
{
	python_selection_begin_window(calls->selection);
}

bool python_calls_finish(struct python_calls *calls, GError **error)
{
	if (!calls->requested)
		return true;
	if (calls->attached)
		return python_selection_report(calls->selection, error);
	return fail(error,
		    calls->python->refusal
			    ? "no Python function could be traced"
			    : "py: functions were asked for, but the target never ran CPython");
}
