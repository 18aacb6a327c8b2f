#include "python/tables.h"

#include "base/reader.h"

#define NO_LINE_DELTA (-128)
#define MORE_BIT 64

/* The forms of an entry in a location table, from 3.11. Those below these keep the line. */
enum {
	LOCATION_SAME_LINE = 10, /* and 11 and 12: the line moves by 0, 1 or 2 */
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG = 14,
	LOCATION_NONE = 15,
};

static void extend(GArray *ranges, int32_t end, uint32_t line)
{
	struct line_range *last =
		ranges->len ? &g_array_index(ranges, struct line_range, ranges->len - 1) : NULL;
	if (last && last->line == line)
		last->end = end;
	else if (end > (last ? last->end : 0))
		g_array_append_val(ranges, ((struct line_range){ end, line }));
}

/* Pairs: the bytes of code up to a change of line, and that change. */
static void decode_lnotab(GArray *ranges, struct reader reader, uint32_t line)
{
	for (int32_t end = 0; reader_left(&reader) >= 2; line += (int8_t)reader_u8(&reader)) {
		end += reader_u8(&reader);
		extend(ranges, end, line);
	}
	extend(ranges, INT32_MAX, line);
}

/* Pairs: the bytes of code in a range, and the change of line at its start. */
static void decode_ranges(GArray *ranges, struct reader reader, uint32_t line)
{
	for (int32_t end = 0; reader_left(&reader) >= 2;) {
		end += reader_u8(&reader);
		int8_t change = (int8_t)reader_u8(&reader);
		if (change != NO_LINE_DELTA)
			line += change;
		extend(ranges, end / 2, change == NO_LINE_DELTA ? 0 : line);
	}
}

/* Six bits a byte, lowest first; the sign is the lowest bit. */
static uint32_t read_line_change(struct reader *reader)
{
	uint32_t value = 0;
	uint8_t byte = MORE_BIT;
	for (unsigned shift = 0; byte & MORE_BIT && shift < 32; shift += 6) {
		byte = reader_u8(reader);
		value |= (uint32_t)(byte & (MORE_BIT - 1)) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has its top bit set, so columns can be passed over unread. */
static void decode_locations(GArray *ranges, struct reader reader, uint32_t line)
{
	for (int32_t end = 0; reader_left(&reader);) {
		uint8_t first = reader_u8(&reader), form = first >> 3 & 15;
		if (first < 0x80)
			continue;
		if (form == LOCATION_NO_COLUMNS || form == LOCATION_LONG)
			line += read_line_change(&reader);
		else if (form >= LOCATION_SAME_LINE && form != LOCATION_NONE)
			line += form - LOCATION_SAME_LINE;
		end += (first & 7) + 1;
		extend(ranges, end, form == LOCATION_NONE ? 0 : line);
	}
}

GArray *line_table_decode(enum line_format format, const uint8_t *bytes, size_t size,
			  uint32_t first_line)
{
	GArray *ranges = g_array_new(false, false, sizeof(struct line_range));
	struct reader reader = reader_of(bytes, size, 0);
	if (format == LINES_LNOTAB)
		decode_lnotab(ranges, reader, first_line);
	else if (format == LINES_RANGES)
		decode_ranges(ranges, reader, first_line);
	else
		decode_locations(ranges, reader, first_line);
	return ranges;
}

size_t line_table_find(const GArray *ranges, int32_t instruction)
{
	size_t low = 0, high = ranges->len;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (g_array_index(ranges, struct line_range, middle).end <= instruction)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Six bits a byte, highest first. */
static uint32_t read_handler_field(struct reader *reader)
{
	uint32_t value = 0;
	for (uint8_t byte = MORE_BIT; byte & MORE_BIT;) {
		byte = reader_u8(reader);
		value = value << 6 | (byte & (MORE_BIT - 1));
	}
	return value;
}

bool handler_table_covers(const uint8_t *bytes, size_t size, int32_t instruction)
{
	for (struct reader reader = reader_of(bytes, size, 0); reader_left(&reader);) {
		uint32_t start = read_handler_field(&reader), length = read_handler_field(&reader);
		if ((uint32_t)instruction - start < length)
			return true;
		read_handler_field(&reader); /* the handler */
		read_handler_field(&reader); /* the depth of its stack */
	}
	return false;
}
