/*
 * Finds where an output goes, one path component at a time, so that root cannot be led astray.
 * Root follows its own symbolic links, and the invoking user's only to places where that user
 * could write anyway; it follows nobody else's. An existing file is replaced, never written into,
 * so a hard link leads nowhere. New files and folders belong to the invoking user.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct output_place {
	int stream;	/* a device, FIFO or inherited descriptor, to be written in place; or -1 */
	bool is_stream; /* set by a check too */
	int folder;	/* otherwise: an O_PATH descriptor, and the name to replace in it */
	char *name;
	int mode; /* the permissions to keep from the file being replaced, or -1 */
};

/* Whether output_open() would succeed. Creates and opens nothing. */
bool output_place_check(const char *path, GError **error);
/* Whether the path leads to a device, a FIFO or an inherited descriptor. */
bool output_place_is_stream(const char *path);
/* Makes missing folders; waits for a FIFO's reader. Clear the place even after a failure. */
bool output_place_open(const char *path, struct output_place *place, GError **error);
void output_place_clear(struct output_place *place);

/* Hands a file or folder that btprof has just made to the invoking user. */
void output_give_away(int fd);

/* Untrusted text as part of one file name: no '/', no leading '.' or '-', at most 100 bytes. */
char *output_name_part(const char *text);

/* "20270104T111300.123Z" for ns since 1970. */
char *output_name_time(int64_t wall_time);
