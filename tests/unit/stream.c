#include "stream.h"

#include <string.h>

struct stream *stream_create(void)
{
	struct stream *stream = g_new0(struct stream, 1);
	stream->catalog = catalog_create();
	stream->catalog->run.features = RUN_CALLS;
	stream->events = g_array_new(FALSE, FALSE, sizeof(struct event));
	stream->now = STREAM_START;
	stream_add(stream, (struct event){ .kind = EVENT_BEGIN });
	stream_thread(stream, "main", 100);
	return stream;
}

void stream_destroy(struct stream *stream)
{
	profile_destroy(stream->profile);
	collector_destroy(stream->collector);
	g_array_unref(stream->events);
	catalog_destroy(stream->catalog);
	g_free(stream);
}

uint32_t stream_function(struct stream *stream, const char *name)
{
	return catalog_add_function(stream->catalog,
				    (struct function){ name, "/bin/app", "app.c", 1 });
}

uint32_t stream_stack(struct stream *stream, const char *frames)
{
	g_auto(GStrv) names = g_strsplit(frames ? frames : "", ";", 0);
	uint32_t stack = 0;
	for (char **name = names; *name; name++) {
		struct location location = { .file = "app.c", .inlined = **name == '+' };
		char *colon = strrchr(*name, ':');
		if (colon && g_ascii_isdigit(colon[1])) {
			location.line = g_ascii_strtoull(colon + 1, NULL, 10);
			*colon = '\0';
		}
		location.function = stream_function(stream, *name + location.inlined);
		stack = catalog_add_stack(stream->catalog, stack,
					  catalog_add_location(stream->catalog, location));
	}
	return stack;
}

uint32_t stream_thread(struct stream *stream, const char *name, uint32_t tid)
{
	stream->track = catalog_add_track(stream->catalog, (struct track){ name, "app", 100, tid });
	return stream->track;
}

void stream_remark(struct stream *stream, enum remark_kind kind, const char *function,
		   const char *text)
{
	uint32_t id = function ? stream_function(stream, function) : 0;
	catalog_add_remark(stream->catalog, (struct remark){ text, id, kind });
}

void stream_add(struct stream *stream, struct event event)
{
	bool of_run = event.kind == EVENT_END || event.kind == EVENT_RESIDENT ||
		      event.kind == EVENT_PROBES;
	event.track = of_run ? 0 : stream->track;
	event.time = stream->now;
	g_array_append_val(stream->events, event);
}

void stream_enter(struct stream *stream, const char *function, const char *site)
{
	struct event event = { .kind = EVENT_ENTER };
	event.call.function = stream_function(stream, function);
	event.call.stack = stream_stack(stream, site);
	event.call.overhead = stream->overhead;
	if (stream->catalog->run.features & RUN_STACKS)
		event.flags = ENTER_WHOLE_STACK;
	stream_add(stream, event);
}

void stream_exit(struct stream *stream, const char *function, uint64_t elapsed, enum exit_kind kind)
{
	stream->now += elapsed;
	struct event event = { .kind = EVENT_EXIT, .flags = kind };
	event.call.function = stream_function(stream, function);
	event.call.overhead = stream->overhead;
	stream_add(stream, event);
}

void stream_call(struct stream *stream, const char *function, const char *site, uint64_t duration)
{
	stream_enter(stream, function, site);
	stream_exit(stream, function, duration, EXIT_RETURNED);
}

void stream_sample(struct stream *stream, const char *frames)
{
	stream->catalog->run.frequency = 1000000000 / STREAM_PERIOD;
	stream_add(stream,
		   (struct event){ .kind = EVENT_SAMPLE,
				   .sample = { stream_stack(stream, frames), STREAM_PERIOD } });
}

void stream_wait(struct stream *stream, const char *frames, enum wait_kind kind, uint64_t blocked,
		 uint64_t runnable)
{
	stream->catalog->run.features |= RUN_WAITS;
	stream->now += blocked + runnable;
	stream_add(stream,
		   (struct event){ .kind = EVENT_WAIT,
				   .flags = kind,
				   .wait = { stream_stack(stream, frames), blocked, runnable } });
}

void stream_allocate(struct stream *stream, const char *frames, uint64_t address, uint64_t size)
{
	stream->catalog->run.features |= RUN_MEMORY;
	stream_add(stream,
		   (struct event){ .kind = EVENT_ALLOCATE,
				   .heap = { stream_stack(stream, frames), address, size } });
}

void stream_free(struct stream *stream, const char *frames, uint64_t address)
{
	stream_add(stream, (struct event){ .kind = EVENT_FREE,
					   .heap = { stream_stack(stream, frames), address } });
}

void stream_play(struct stream *stream, struct event_sink sink)
{
	if (g_array_index(stream->events, struct event, stream->events->len - 1).kind != EVENT_END)
		stream_add(stream, (struct event){ .kind = EVENT_END });
	sink.consume(sink.self, &g_array_index(stream->events, struct event, 0),
		     stream->events->len);
}

const struct profile *stream_profile(struct stream *stream, struct collector_options options)
{
	profile_destroy(stream->profile);
	collector_destroy(stream->collector);
	stream->collector = collector_create(stream->catalog, options);
	stream_play(stream, collector_sink(stream->collector));
	stream->profile = collector_profile(stream->collector);
	return stream->profile;
}
