/*
 * The one way to read untrusted bytes. A read past the end, or of a malformed number, gives 0 and
 * sets `failed`, which stays set: read a whole record, then check once. Numbers are little-endian.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct reader {
	const uint8_t *at, *end;
	uint64_t end_address; /* the virtual address of `end`, for relative pointers */
	bool failed;
};

/* address is that of the first byte; it matters only to reader_address(). */
static inline struct reader reader_of(const void *bytes, size_t size, uint64_t address)
{
	if (!bytes)
		return (struct reader){ .failed = true };
	return (struct reader){ bytes, (const uint8_t *)bytes + size, address + size, false };
}

static inline size_t reader_left(const struct reader *reader)
{
	return (size_t)(reader->end - reader->at);
}

static inline uint64_t reader_address(const struct reader *reader)
{
	return reader->end_address - reader_left(reader);
}

/* Also leaves nothing to read, so that `while (reader_left())` ends. */
static inline void reader_fail(struct reader *reader)
{
	reader->at = reader->end;
	reader->failed = true;
}

/* The next size bytes, or NULL. */
static inline const uint8_t *reader_bytes(struct reader *reader, uint64_t size)
{
	const uint8_t *bytes = reader->at;
	if (!bytes || size > reader_left(reader)) {
		reader_fail(reader);
		return NULL;
	}
	reader->at += size;
	return bytes;
}

/* A reader of the next size bytes alone. */
static inline struct reader reader_take(struct reader *reader, uint64_t size)
{
	uint64_t address = reader_address(reader);
	return reader_of(reader_bytes(reader, size), size, address);
}

/* A copy that starts offset bytes further on. */
static inline struct reader reader_from(struct reader reader, uint64_t offset)
{
	reader_bytes(&reader, offset);
	return reader;
}

/* Fills a structure, with zeros on failure. */
static inline bool reader_copy(struct reader *reader, void *out, size_t size)
{
	const uint8_t *bytes = reader_bytes(reader, size);
	if (bytes)
		memcpy(out, bytes, size);
	else
		memset(out, 0, size);
	return bytes;
}

#define DEFINE_READ(name, type)                                                                    \
	static inline type name(struct reader *reader)                                             \
	{                                                                                          \
		type value;                                                                        \
		reader_copy(reader, &value, sizeof(value));                                        \
		return value;                                                                      \
	}
DEFINE_READ(reader_u8, uint8_t)
DEFINE_READ(reader_u16, uint16_t)
DEFINE_READ(reader_u32, uint32_t)
DEFINE_READ(reader_u64, uint64_t)
#undef DEFINE_READ

/* LEB128; *bits is how many were given. */
static inline uint64_t reader_leb(struct reader *reader, unsigned *bits)
{
	uint64_t value = 0;
	for (*bits = 0; *bits < 64 && reader->at < reader->end;) {
		uint8_t byte = *reader->at++;
		value |= (uint64_t)(byte & 0x7f) << *bits;
		*bits += 7;
		if (byte < 0x80)
			return value;
	}
	reader_fail(reader);
	return 0;
}

static inline uint64_t reader_uleb(struct reader *reader)
{
	unsigned bits;
	if (reader->at < reader->end && *reader->at < 0x80)
		return *reader->at++;
	return reader_leb(reader, &bits);
}

static inline int64_t reader_sleb(struct reader *reader)
{
	unsigned bits;
	uint64_t value = reader_leb(reader, &bits);
	if (bits && bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}

/* A NUL-terminated string, or "". */
static inline const char *reader_string(struct reader *reader)
{
	const uint8_t *nul =
		reader_left(reader) ? memchr(reader->at, 0, reader_left(reader)) : NULL;
	if (!nul) {
		reader_fail(reader);
		return "";
	}
	return (const char *)reader_bytes(reader, (size_t)(nul - reader->at) + 1);
}
