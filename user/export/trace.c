/*
 * Chrome's trace JSON, for Perfetto: a slice for each call, written as the call ends. A run with
 * no traced calls gets slices estimated from its samples; the two never mix.
 *
 * Of two slices with the same start and length, Perfetto takes the first for the parent.
 */
#include "base/text.h"
#include "export/format.h"
#include "export/json.h"
#include "export/names.h"
#include "profile/profile.h"

/* Above every real thread id. */
#define FIRST_FIBER_TID (UINT32_C(1) << 22)
#define VIEWER_LIMIT (UINT64_C(256) << 20)
#define MICROSECONDS_LIMIT (DECIMAL_LIMIT + 4)

struct open_frame {
	uint32_t function;
	uint64_t start;
};

/* Calls that were open when the window began share their start, so they wait to be reversed. */
struct held_call {
	struct call call;
	char *arguments, *result;
};

struct trace_track {
	char ids[48]; /* the JSON between a slice's name and its time */
	size_t ids_length;
	GArray *frames; /* struct open_frame: the last sample's stack */
	uint64_t sampled_until;
};

struct trace {
	struct output *out;
	const struct catalog *catalog;
	uint64_t begin;
	GPtrArray *heads; /* by function: a GString with a slice's JSON up to its name */
	GArray *tracks;	  /* struct trace_track, by id */
	GArray *stack;	  /* scratch: a sample's functions, innermost first */
	GArray *held;	  /* struct held_call */
	uint32_t remarks_read;
};

static char *put_microseconds(char *at, uint64_t nanoseconds)
{
	unsigned fraction = nanoseconds % 1000;
	at = put_decimal(at, nanoseconds / 1000);
	at[0] = '.';
	at[1] = (char)('0' + fraction / 100);
	at[2] = (char)('0' + fraction / 10 % 10);
	at[3] = (char)('0' + fraction % 10);
	return at + 4;
}

static uint64_t since_begin(const struct trace *trace, uint64_t time)
{
	return MAX(time, trace->begin) - trace->begin;
}

static void write_time(struct trace *trace, uint64_t time)
{
	trace->out->at = put_microseconds(output_reserve(trace->out, MICROSECONDS_LIMIT),
					  since_begin(trace, time));
}

static bool draws_samples(const struct trace *trace)
{
	return !(trace->catalog->run.features & RUN_CALLS);
}

static void free_head(void *head)
{
	if (head)
		g_string_free(head, TRUE);
}

static void set_head(struct trace *trace, uint32_t function, const char *name)
{
	GString *head = g_string_new(",\n{\"ph\":\"X\",\"name\":");
	append_json_string(head, name);
	free_head(trace->heads->pdata[function]);
	trace->heads->pdata[function] = head;
}

static void catch_up_with_catalog(struct trace *trace)
{
	const struct catalog *catalog = trace->catalog;
	g_ptr_array_set_size(trace->heads, (int)catalog->functions->len);
	g_array_set_size(trace->tracks, catalog->tracks->len);
	for (; trace->remarks_read < catalog->remarks->len; trace->remarks_read++) {
		const struct remark *remark = catalog_remark(catalog, trace->remarks_read);
		if (remark->kind == REMARK_ALIAS)
			set_head(trace, remark->function, remark->text);
	}
}

static uint32_t shown_tid(const struct trace *trace, uint32_t id)
{
	const struct track *track = catalog_track(trace->catalog, id);
	return track->fiber ? FIRST_FIBER_TID + id : track->tid;
}

static struct trace_track *use_track(struct trace *trace, uint32_t id)
{
	struct trace_track *track = &g_array_index(trace->tracks, struct trace_track, id);
	if (G_UNLIKELY(!track->ids_length))
		track->ids_length =
			g_snprintf(track->ids, sizeof track->ids, ",\"pid\":%u,\"tid\":%u,\"ts\":",
				   catalog_track(trace->catalog, id)->pid, shown_tid(trace, id));
	return track;
}

/* Leaves the object open. */
static void begin_slice(struct trace *trace, uint32_t function, const struct trace_track *track,
			uint64_t start, uint64_t end)
{
	static const char duration_key[] = ",\"dur\":";
	if (G_UNLIKELY(!trace->heads->pdata[function]))
		set_head(trace, function, catalog_function(trace->catalog, function)->name);
	const GString *head = trace->heads->pdata[function];
	output_bytes(trace->out, head->str, head->len);

	char *at = output_reserve(trace->out,
				  sizeof track->ids + sizeof duration_key + 2 * MICROSECONDS_LIMIT);
	memcpy(at, track->ids, sizeof track->ids);
	at = put_microseconds(at + track->ids_length, since_begin(trace, start));
	at = mempcpy(at, duration_key, sizeof duration_key - 1);
	trace->out->at = put_microseconds(at, since_begin(trace, end) - since_begin(trace, start));
}

static void write_values(struct json *json, const char *values)
{
	g_auto(GStrv) items = values_split(values);
	for (char **item = items; *item; item++) {
		char *equals = strchr(*item, '=');
		if (!equals)
			continue;
		*equals = '\0';
		json_next(json, NULL);
		output_json_string(json->out, *item);
		output_char(json->out, ':');
		output_json_string(json->out, equals + 1);
	}
}

static void write_details(struct output *out, const struct call *call, const char *arguments,
			  const char *result)
{
	static const char *const ends[] = {
		[EXIT_UNWOUND] = "unwound",
		[EXIT_UNKNOWN] = "not seen",
		[EXIT_UNFINISHED] = "unfinished",
	};
	struct json json = { out };
	output_text(out, ",\"args\":{");
	write_values(&json, arguments);
	write_values(&json, result);
	if (call->continued)
		json_string(&json, "call began", "in an earlier window");
	if (call->exit != EXIT_RETURNED)
		json_string(&json, "call end", ends[call->exit]);
	output_char(out, '}');
}

static inline void write_call(struct trace *trace, const struct call *call, const char *arguments,
			      const char *result)
{
	begin_slice(trace, call->function, use_track(trace, call->track), call->start, call->end);
	if (arguments || result || call->continued || call->exit != EXIT_RETURNED)
		write_details(trace->out, call, arguments, result);
	output_char(trace->out, '}');
}

static void trace_call_ended(struct export_job *job, const struct call *call, const char *arguments,
			     const char *result)
{
	struct trace *trace = job->state;
	if (G_UNLIKELY(call->continued)) {
		struct held_call held = { *call, g_strdup(arguments), g_strdup(result) };
		g_array_append_val(trace->held, held);
	} else {
		write_call(trace, call, arguments, result);
	}
}

static void clear_held_call(void *element)
{
	struct held_call *held = element;
	g_free(held->arguments);
	g_free(held->result);
}

static void write_held_calls(struct trace *trace)
{
	for (guint i = trace->held->len; i--;) {
		const struct held_call *held = &g_array_index(trace->held, struct held_call, i);
		write_call(trace, &held->call, held->arguments, held->result);
	}
}

static void close_frames(struct trace *trace, struct trace_track *track, uint32_t kept)
{
	for (uint32_t depth = kept; depth < track->frames->len; depth++) {
		const struct open_frame *frame =
			&g_array_index(track->frames, struct open_frame, depth);
		begin_slice(trace, frame->function, track, frame->start, track->sampled_until);
		output_text(trace->out, ",\"cat\":\"estimate\"}");
	}
	g_array_set_size(track->frames, kept);
}

/* A frame lasts for as long as samples that follow one another closely show it. */
static void add_sample(struct trace *trace, const struct event *event)
{
	struct trace_track *track = use_track(trace, event->track);
	if (!track->frames)
		track->frames = g_array_new(FALSE, FALSE, sizeof(struct open_frame));
	if (event->time <= MAX(track->sampled_until, trace->begin))
		return;
	g_array_set_size(trace->stack, 0);
	for (uint32_t id = event->sample.stack; id; id = catalog_stack(trace->catalog, id)->caller)
		g_array_append_val(trace->stack, catalog_frame(trace->catalog, id)->function);
	uint32_t depth = trace->stack->len, kept = 0;
	const uint32_t *functions = (const uint32_t *)trace->stack->data;
	uint64_t period = event->sample.period;
	bool follows = event->time - track->sampled_until <= period + period / 2;
	while (follows && kept < MIN(depth, track->frames->len) &&
	       g_array_index(track->frames, struct open_frame, kept).function ==
		       functions[depth - 1 - kept])
		kept++;
	close_frames(trace, track, kept);
	for (; kept < depth; kept++) {
		struct open_frame frame = { functions[depth - 1 - kept],
					    follows ? track->sampled_until : event->time - period };
		g_array_append_val(track->frames, frame);
	}
	track->sampled_until = event->time;
}

static void write_point(struct trace *trace, const char *kind_and_name, uint64_t time,
			const char *key, uint64_t value)
{
	output_printf(trace->out, ",\n{%s,\"pid\":%u,\"tid\":%u,\"ts\":", kind_and_name,
		      trace->catalog->run.pid, trace->catalog->run.pid);
	write_time(trace, time);
	output_printf(trace->out, ",\"args\":{\"%s\":%" G_GUINT64_FORMAT "}}", key, value);
}

static void trace_consume(struct export_job *job, const struct event *events, size_t count)
{
	struct trace *trace = job->state;
	catch_up_with_catalog(trace);
	for (const struct event *event = events; event < events + count; event++) {
		if (event->kind == EVENT_BEGIN)
			trace->begin = event->time;
		else if (event->kind == EVENT_RESIDENT)
			write_point(trace, "\"ph\":\"C\",\"name\":\"resident memory\"", event->time,
				    "bytes", event->resident.bytes);
		else if (event->kind == EVENT_LOSS)
			write_point(trace, "\"ph\":\"i\",\"s\":\"g\",\"name\":\"events lost\"",
				    event->time, "count", event->loss.count);
		else if (event->kind == EVENT_SAMPLE && !(event->flags & SAMPLE_IN_PROBE) &&
			 draws_samples(trace))
			add_sample(trace, event);
	}
}

static void trace_begin(struct export_job *job)
{
	struct trace *trace = job->state = g_new0(struct trace, 1);
	trace->out = job->output;
	trace->catalog = job->catalog;
	trace->heads = g_ptr_array_new_with_free_func(free_head);
	trace->tracks = g_array_new(FALSE, TRUE, sizeof(struct trace_track));
	trace->stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	trace->held = g_array_new(FALSE, FALSE, sizeof(struct held_call));
	g_array_set_clear_func(trace->held, clear_held_call);
	/* A first event, so that each of the others can begin with its comma. */
	output_printf(job->output,
		      "{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_sort_index\","
		      "\"pid\":%u,\"tid\":%u,\"args\":{\"sort_index\":-1}}",
		      job->catalog->run.pid, job->catalog->run.pid);
}

static void write_name(struct trace *trace, const char *key, uint32_t track, const char *name)
{
	output_printf(trace->out,
		      ",\n{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%u,\"tid\":%u,\"args\":{\"name\":",
		      key, catalog_track(trace->catalog, track)->pid, shown_tid(trace, track));
	output_json_string(trace->out, name);
	output_text(trace->out, "}}");
}

/* At the end, as threads rename themselves. */
static void finish_tracks(struct trace *trace)
{
	g_autoptr(GHashTable) named_pids = g_hash_table_new(NULL, NULL);
	for (uint32_t id = trace->tracks->len; id--;) {
		struct trace_track *used = &g_array_index(trace->tracks, struct trace_track, id);
		if (!used->ids_length)
			continue;
		const struct track *track = catalog_track(trace->catalog, id);
		g_autoptr(GString) name = g_string_new(track->thread_name);
		if (track->fiber)
			g_string_append_printf(name, " fiber %u", track->fiber);
		if (used->frames) {
			close_frames(trace, used, 0);
			g_string_append(name, " (sampled)");
		}
		write_name(trace, "thread_name", id, name->str);
		if (g_hash_table_add(named_pids, GUINT_TO_POINTER(track->pid)))
			write_name(trace, "process_name", id, track->process_name);
	}
}

static bool trace_finish(struct export_job *job, GError **error)
{
	struct output *out = job->output;
	const struct run *run = &job->catalog->run;
	write_held_calls(job->state);
	finish_tracks(job->state);
	struct json json = { out };
	output_text(out, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{");
	json_string(&json, "version", "btprof " BTPROF_VERSION);
	json_string(&json, "label", run->label);
	json_string(&json, "target", run->target);
	output_text(out, "}}\n");
	if (output_size(out) > VIEWER_LIMIT && !output_error(out))
		say("%s holds %s of JSON, and viewers fail near %s: trace fewer functions (-f, -x, "
		    "--within), or save a capture and export a part (btprof report --from, --to, "
		    "--thread)",
		    output_name(out), text_bytes((double)output_size(out)).text,
		    text_bytes(VIEWER_LIMIT).text);
	return true;
}

static void trace_destroy(struct export_job *job)
{
	struct trace *trace = job->state;
	for (uint32_t id = 0; id < trace->tracks->len; id++)
		g_clear_pointer(&g_array_index(trace->tracks, struct trace_track, id).frames,
				g_array_unref);
	g_array_unref(trace->tracks);
	g_array_unref(trace->stack);
	g_array_unref(trace->held);
	g_ptr_array_unref(trace->heads);
	g_free(trace);
}

const struct format trace_format = {
	.name = "trace",
	.file_patterns = (const char *const[]){ "*.json", NULL },
	.begin = trace_begin,
	.consume = trace_consume,
	.call_ended = trace_call_ended,
	.finish = trace_finish,
	.destroy = trace_destroy,
};
