/* The one table of export formats, and the meaning of a -o argument. */
#pragma once

#include "capture/catalog.h"
#include "capture/event.h"
#include "export/output.h"

struct call;
struct profile;
struct report_options;
struct slow_calls;
struct thread_profiles;

/* What a writer works from. It stays at one address from .begin to .destroy. */
struct export_job {
	struct output *output;
	const struct catalog *catalog;
	const struct report_options *options;
	const struct profile *profile;	       /* whole by .finish; NULL if no format reads it */
	const struct slow_calls *slow_calls;   /* whole by .finish; NULL without --slow */
	const struct thread_profiles *threads; /* the same, for --per-thread */
	/* What formats keep from one --every window to the next; NULL for a single report. */
	GData **carried;
	void *state; /* the format's own */
};

/* Only .finish is required. The caller opens the output before, and commits it after. */
struct format {
	const char *name;
	const char *const *file_patterns; /* lower-case globs, ended by NULL */
	bool gzip;			  /* whatever the file's name */
	bool events_only;		  /* does not read job->profile */
	bool timeline;			  /* reads the profile's timeline */
	bool split_calls_only;		  /* needs .call_ended only for calls that span windows */

	void (*begin)(struct export_job *job);
	void (*consume)(struct export_job *job, const struct event *events, size_t count);
	/* As in struct call_observer. Comes after .consume of the same batch. */
	void (*call_ended)(struct export_job *job, const struct call *call, const char *arguments,
			   const char *result);
	/* About every 250 ms of a live run. */
	void (*sync)(struct export_job *job);
	/* After EVENT_END. Errors in writing are the output's to report. */
	bool (*finish)(struct export_job *job, GError **error);
	/* After .begin, with or without .finish. */
	void (*destroy)(struct export_job *job);
	/* Fails, before anything is attached, if a program that the format needs is missing. */
	bool (*check)(GError **error);
};

/* Each is defined beside its writer. */
extern const struct format callgrind_format, trace_format, csv_format, text_format,
	table_json_format, pstats_format, pprof_format, folded_format, flame_format, dot_format,
	png_format, pdf_format, html_format, prometheus_format, capture_format;

/* A -o argument: [FORMAT:]FILE. */
struct destination {
	const struct format *format;
	const char *path; /* points into the argument; placeholders are still in it */
	bool gzip;	  /* the format's, or the name ends in .gz */
};

/* A usage error, which lists the formats, if none is named and the file's name tells none. */
bool destination_parse(const char *argument, struct destination *destination, GError **error);
/* Whether the format can be made and the path written. Creates nothing. */
bool destination_check(const struct destination *destination, GError **error);
/* The path with {label}, {pid} and {time} filled in. wall_time is ns since 1970. */
char *destination_path(const struct destination *destination, const struct run *run,
		       int64_t wall_time);
struct output *destination_open(const struct destination *destination, const struct run *run,
				int64_t wall_time, GError **error);
