/* Names code addresses in the catalog, each address once. */
#pragma once

#include "record/source.h"

struct frames *frames_create(struct recording *recording);
void frames_destroy(struct frames *frames);

/* The catalog's function for a binary's. */
uint32_t frames_function(struct frames *frames, struct binary *binary,
			 const struct source_function *function);

/*
 * These return the stack made of caller and the frames at address, inlined ones included. For a
 * return address, pass the address minus 1. JIT code is named from perf map files.
 */
uint32_t frames_push_user(struct frames *frames, uint32_t caller, struct image *image,
			  uint64_t address, uint64_t time);
uint32_t frames_push_kernel(struct frames *frames, uint32_t caller, uint64_t address);
uint32_t frames_push_marker(struct frames *frames, uint32_t caller, const char *name);
/* After the image's last record. */
void frames_image_ended(struct frames *frames, const struct image *image);

/*
 * Puts into the catalog the source text that views show: all of each REMARK_LINES function and,
 * with --memory, each line that a location names. Called before each EVENT_END and now and then.
 */
void frames_add_source_lines(struct frames *frames);
