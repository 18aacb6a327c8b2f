/* Where a function's parameters and result are, and how to show them. */
#pragma once

#include "binary/binary.h"

enum value_kind {
	VALUE_OPAQUE, /* cannot be read: .name and .placeholder are all there is */
	VALUE_SIGNED,
	VALUE_UNSIGNED,
	VALUE_BOOL,
	VALUE_CHARACTER,
	VALUE_POINTER, /* or a raw register */
	VALUE_STRING,
	VALUE_COUNTED_STRING, /* Go's string and Rust's &str: the next place holds the length */
};

struct place {
	enum {
		PLACE_UNKNOWN,
		PLACE_REGISTER,
		PLACE_STACK,
		PLACE_CONSTANT
	} kind;
	/* A DWARF register number, bytes above the first instruction's sp, or the value itself. */
	uint64_t where;
};

struct enumerator {
	const char *name;
	uint64_t value;
};

struct value {
	const char *name, *placeholder;
	enum value_kind kind;
	uint32_t size; /* in bytes, at most 8 */
	struct place places[2];
	GArray *enumerators; /* NULL unless it is an enum */
	/* For a field of a structure that is passed by value: ".origin.x", after the name. */
	char *field;
	uint32_t offset; /* where it begins in its place, in bytes */
};

/* Each gives the caller an array of struct value: raw registers where DWARF does not tell. */
GArray *signature_parameters(struct binary *binary, uint64_t address);
GArray *signature_result(struct binary *binary, uint64_t address);
