/* What DWARF says of a type: how to show its values, and all that a calling convention asks. */
#pragma once

#include "binary/signature.h"

#include <elfutils/libdw.h>

struct layout {
	bool unknown;
	bool by_reference; /* a C++ class that cannot be copied bit by bit */
	bool is_aggregate, has_integers, has_long_double, misaligned;
	uint64_t size, alignment;
	/* A bit for each of the first eight words: whether an integer, or a float, lies in it. */
	uint8_t integer_words, float_words;
	uint64_t float_sizes; /* the sizes of its floats and vectors, or'ed together */
};

/* owner is the parameter or function that has the type. A void result has size 0. */
struct layout type_layout(Dwarf_Die *owner);
/* Sets all but the value's name and places. */
void type_describe(Dwarf_Die *owner, struct value *value);
/*
 * Appends to values, an array of struct value, the fields of a structure and of those inside it,
 * with their offsets. Returns false if it is no structure, or has more than most.
 */
bool type_list_fields(Dwarf_Die *owner, GArray *values, guint most);
