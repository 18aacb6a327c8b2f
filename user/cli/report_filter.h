/* The options that narrow a capture: by function, thread, process and time. */
#pragma once

#include "capture/filter.h"
#include "cli/cli.h"

/* The parser sets it up. */
struct selection {
	GPtrArray *patterns;		/* struct pattern */
	uint32_t roles;			/* of them all */
	GPtrArray *threads, *processes; /* ids and name globs, as typed */
	uint64_t from, to;

	/* What the capture has shown so far. */
	struct catalog *catalog;
	GHashTable *matched;	     /* items of the three lists */
	GHashTable *aliases;	     /* function id -> name */
	GHashTable *traced, *within; /* function ids, as the run was recorded */
	guint remarks_seen;
};

/* A child parser. Its input is a struct selection. */
extern const struct argp selection_parser;
void selection_clear(struct selection *selection);
typedef struct selection Selection;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selection, selection_clear)

/* NULL if the selection is everything. */
struct filter *selection_filter(struct selection *selection, struct catalog *catalog,
				struct event_sink next);
/* After the replay: fails if something that was named is not in the capture. */
bool selection_check(const struct selection *selection, const struct filter *filter,
		     GError **error);
