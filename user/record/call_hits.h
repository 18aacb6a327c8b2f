/* Reads the records of call probes: each becomes the actions that its probe stands for. */
#pragma once

#include "call_records.h"
#include "record/budget.h"
#include "record/probe_table.h"

struct arguments;
struct call_hits;

/* budget and arguments may be NULL. All must outlive it. */
struct call_hits *call_hits_create(struct recording *recording, const struct probe_table *table,
				   struct budget *budget, struct arguments *arguments);
void call_hits_destroy(struct call_hits *hits);

/* Takes the RECORD_CALL_STACK and RECORD_ARGUMENTS that come just before a call record. */
void call_hits_take_preamble(struct call_hits *hits, struct image *image,
			     const struct record *record, size_t size);
/* Takes records of one thread and goroutine. Returns whether any has CALL_DEEP. */
bool call_hits_take(struct call_hits *hits, struct image *image, const struct call_record *calls,
		    size_t count);

/* Entries of a muted function are passed over, though its probes may still be in. */
void call_hits_mute(struct call_hits *hits, uint32_t function, bool muted);
/* A link and its replacement may both be attached until this time, and both report a hit. */
void call_hits_expect_doubles(struct call_hits *hits, uint64_t until);
/*
 * The sharers (uint32_t) of each probe that is charged to a muted function, and has cost at least
 * this many ns since the last call. While any of them is traced, that probe stays in.
 */
GArray *call_hits_costly_sharers(struct call_hits *hits, uint64_t least_cost);
/* Emits the line hits counted since the last call. */
void call_hits_emit_lines(struct call_hits *hits, uint64_t now);
