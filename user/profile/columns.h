/* The figures of a function's row by name, for every table, sort and comparison. */
#pragma once

#include "base/text.h"
#include "profile/profile.h"

/* In the order of the CSV's columns. */
enum column {
	COLUMN_CALLS,
	COLUMN_TOTAL,
	COLUMN_SELF,
	COLUMN_MIN,
	COLUMN_P50,
	COLUMN_P90,
	COLUMN_P99,
	COLUMN_MAX,
	COLUMN_WAIT,
	COLUMN_SAMPLES,
	COLUMN_SELF_SAMPLES,
	COLUMN_ALLOCATIONS,
	COLUMN_ALLOCATED,
	COLUMN_MEAN,
	COLUMN_UNFINISHED,
	COLUMN_TRACED,
	COLUMN_CPU,
	COLUMN_SELF_CPU,
	COLUMN_RUNNING,
	COLUMN_WAITED, /* one for each enum wait_kind */
	COLUMN_SELF_ALLOCATIONS = COLUMN_WAITED + WAIT_KINDS,
	COLUMN_SELF_ALLOCATED,
	COLUMN_PEAK,
	COLUMN_LEAKED,
	COLUMNS,
	COLUMN_NAME = COLUMNS, /* only to sort by */
};

enum unit {
	UNIT_COUNT,
	UNIT_TIME,
	UNIT_BYTES
};

struct quantity unit_text(enum unit unit, double value);

struct column_info {
	const char *name; /* as in the CSV */
	const char *heading;
	enum unit unit;
	bool sampled;
};

const struct column_info *column_info(enum column column);
/* Takes a CSV column's name, with or without "_ns", in either case. */
bool column_parse(const char *text, enum column *column, GError **error);
/* False, with a value of 0, if the figure was not measured. */
bool column_value(const struct profile *profile, const struct function_profile *row,
		  enum column column, uint64_t *value);

/*
 * The rows of which anything was measured, as const struct function_profile pointers: largest
 * first, or by name. Ties go to total time, then to samples, then to the name.
 */
GPtrArray *profile_sorted_rows(const struct profile *profile, enum column key);
