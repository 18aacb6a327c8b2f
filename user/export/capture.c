#include "export/format.h"

#include "capture/writer.h"

static void write_bytes(void *output, const void *bytes, size_t size)
{
	output_bytes(output, bytes, size);
}

static void begin(struct export_job *job)
{
	job->state =
		capture_writer_create(job->catalog, (struct byte_sink){ write_bytes, job->output });
}

static void consume(struct export_job *job, const struct event *events, size_t count)
{
	capture_writer_add(job->state, events, count);
}

/* The file takes its place while it is written, so that it outlives a kill -9. */
static void publish(struct export_job *job)
{
	capture_writer_flush(job->state);
	output_publish(job->output);
}

static bool finish(struct export_job *job, GError **error)
{
	capture_writer_flush(job->state);
	return true;
}

static void destroy(struct export_job *job)
{
	capture_writer_destroy(job->state);
}

const struct format capture_format = {
	.name = "btprof",
	.file_patterns = (const char *const[]){ "*.btprof", NULL },
	.events_only = true,
	.begin = begin,
	.consume = consume,
	.sync = publish,
	.finish = finish,
	.destroy = destroy,
};
