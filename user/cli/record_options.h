/* The options that `btprof` and `btprof top` share: the target, and what to record of it. */
#pragma once

#include "cli/cli.h"
#include "export/report.h"
#include "record/recorder.h"

struct record_settings {
	struct target_options target;
	struct record_options record;
	struct report_options report;
	uint64_t duration, every; /* 0 for none */
	const char *label, *control;
	uint32_t features; /* enum run_feature */
	char *invocation;
	GPtrArray *dated_outputs; /* owns the output names that --every has changed */

	/* As typed, until record_settings_complete(). */
	GPtrArray *lines, *source_maps;
	bool hits, frequency_given;
};

/* argv is what follows btprof's name, before parsing. */
void record_settings_init(struct record_settings *settings, char **argv);
void record_settings_clear(struct record_settings *settings);
typedef struct record_settings RecordSettings;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordSettings, record_settings_clear)

/* Its input is a struct record_settings. It has view_options_parser as a child. */
extern const struct argp record_options_parser;

/* After parsing: checks the options against each other, and the outputs. */
bool record_settings_complete(struct record_settings *settings, GError **error);
