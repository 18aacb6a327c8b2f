/* What the writers of the HTML report's data share. */
#pragma once

#include "export/costs.h"
#include "export/json.h"
#include "export/names.h"
#include "profile/slow.h"

struct html_writer {
	struct json json;
	const struct profile *profile;
	struct cost_list costs;
	GHashTable *texts; /* the names and paths in the page's list, for name_number() */
	GPtrArray *text_list;
};

/* The index of a text, which must outlive the writer, in the page's list. */
uint64_t html_text_index(struct html_writer *writer, const char *text);
/* An event's time as ns since the start of the run. */
uint64_t html_elapsed(const struct html_writer *writer, uint64_t time);
void html_thread_name(struct html_writer *writer, const char *key, uint32_t id);

void html_write_slow_calls(struct html_writer *writer, const struct slow_calls *slow);
