#include "binary/types.h"

#include "binary/debug_info.h"

#include <dwarf.h>

#define WORD 8
/* No calling convention looks at the fields of anything larger. */
#define LARGEST_IN_REGISTERS 64
#define DEEPEST_TYPE 32
/* A type can name the same one many times at each level. */
#define MOST_FIELDS 4096

/* The type without typedefs and qualifiers. False for void. */
static bool type_of(Dwarf_Die *owner, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;
	if (!dwarf_formref_die(dwarf_attr_integrate(owner, DW_AT_type, &attribute), type) ||
	    dwarf_peel_type(type, type))
		return false;
	if (dwarf_attr(type, DW_AT_signature, &attribute))
		dwarf_formref_die(&attribute, type);
	return true;
}

static bool is_pointer(int tag)
{
	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	       tag == DW_TAG_rvalue_reference_type || tag == DW_TAG_unspecified_type;
}

static bool is_class(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static uint64_t size_of(Dwarf_Die *type)
{
	Dwarf_Die member;
	Dwarf_Word size;
	if (is_pointer(dwarf_tag(type)))
		return WORD;
	if (dwarf_tag(type) == DW_TAG_ptr_to_member_type)
		return type_of(type, &member) && dwarf_tag(&member) == DW_TAG_subroutine_type
			       ? 2 * WORD
			       : WORD;
	return dwarf_aggregate_size(type, &size) ? 0 : size;
}

struct survey {
	struct layout layout;
	unsigned fields;
};

static void add_scalar(struct layout *layout, uint64_t offset, uint64_t size, bool is_float)
{
	uint8_t words = 0;
	for (uint64_t word = offset / WORD; word < 8 && word * WORD < offset + size; word++)
		words |= 1U << word;
	*(is_float ? &layout->float_words : &layout->integer_words) |= words;
	layout->float_sizes |= is_float ? size : 0;
	layout->has_integers |= !is_float;
	layout->alignment = MAX(layout->alignment, MIN(size, LARGEST_IN_REGISTERS));
	layout->misaligned |= size && offset % size;
}

static void add_base_type(struct layout *layout, Dwarf_Die *type, uint64_t offset)
{
	uint64_t encoding = die_number(type, DW_AT_encoding), size = size_of(type);
	const char *name = dwarf_diename(type);
	layout->has_long_double |= name && strstr(name, "long double");
	if (encoding == DW_ATE_complex_float) {
		add_scalar(layout, offset, size / 2, true);
		add_scalar(layout, offset + size / 2, size / 2, true);
	} else {
		add_scalar(layout, offset, size,
			   encoding == DW_ATE_float || encoding == DW_ATE_decimal_float);
	}
}

static bool takes_own_class(Dwarf_Die *method, const Dwarf_Die *class)
{
	Dwarf_Die parameter, reference, referred;
	return !dwarf_child(method, &parameter) && !dwarf_siblingof(&parameter, &parameter) &&
	       type_of(&parameter, &reference) && is_pointer(dwarf_tag(&reference)) &&
	       dwarf_tag(&reference) != DW_TAG_pointer_type && type_of(&reference, &referred) &&
	       referred.addr == class->addr;
}

/* A virtual function, or a destructor, copy or move constructor that has a body. */
static bool prevents_copying(Dwarf_Die *method, Dwarf_Die *class)
{
	const char *name = dwarf_diename(method), *class_name = dwarf_diename(class);
	if (die_number(method, DW_AT_virtuality))
		return true;
	if (!name || !class_name || dwarf_hasattr(method, DW_AT_artificial) ||
	    dwarf_hasattr(method, DW_AT_deleted) ||
	    die_number(method, DW_AT_defaulted) == DW_DEFAULTED_in_class)
		return false;
	size_t length = strcspn(class_name, "<");
	return name[0] == '~' || (strlen(name) == length && !strncmp(name, class_name, length) &&
				  takes_own_class(method, class));
}

static void add_type(struct survey *survey, Dwarf_Die *owner, uint64_t offset, int depth);

static void add_member(struct survey *survey, Dwarf_Die *member, uint64_t offset, int depth)
{
	offset += die_number(member, DW_AT_data_member_location);
	if (dwarf_hasattr(member, DW_AT_bit_size))
		add_scalar(&survey->layout, offset + die_number(member, DW_AT_data_bit_offset) / 8,
			   1, false);
	else if (!dwarf_hasattr(member, DW_AT_declaration))
		add_type(survey, member, offset, depth + 1);
}

/* clang states how a class is passed; GCC leaves it to be worked out. */
static void add_class(struct survey *survey, Dwarf_Die *class, uint64_t offset, int depth)
{
	struct layout *layout = &survey->layout;
	uint64_t stated = die_number(class, DW_AT_calling_convention);
	layout->unknown |= dwarf_hasattr(class, DW_AT_declaration);
	Dwarf_Die child;
	for (int end = dwarf_child(class, &child); !end && survey->fields++ < MOST_FIELDS;
	     end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);
		if (tag == DW_TAG_member || tag == DW_TAG_inheritance)
			add_member(survey, &child, offset, depth);
		if (tag == DW_TAG_subprogram || tag == DW_TAG_inheritance)
			layout->by_reference |= prevents_copying(&child, class);
	}
	if (stated)
		layout->by_reference =
			stated == DW_CC_pass_by_reference || (depth && layout->by_reference);
}

static void add_array(struct survey *survey, Dwarf_Die *array, uint64_t offset, int depth)
{
	Dwarf_Die element;
	uint64_t size = size_of(array), step = type_of(array, &element) ? size_of(&element) : 0;
	if (dwarf_hasattr(array, DW_AT_GNU_vector)) {
		add_scalar(&survey->layout, offset, size, true);
		return;
	}
	for (uint64_t at = 0; step && at < MIN(size, LARGEST_IN_REGISTERS); at += step)
		add_type(survey, array, offset + at, depth + 1);
}

static void add_type(struct survey *survey, Dwarf_Die *owner, uint64_t offset, int depth)
{
	struct layout *layout = &survey->layout;
	Dwarf_Die type;
	if (depth > DEEPEST_TYPE || survey->fields++ >= MOST_FIELDS || !type_of(owner, &type)) {
		layout->unknown = true;
		return;
	}
	int tag = dwarf_tag(&type);
	uint64_t alignment = die_number(&type, DW_AT_alignment);
	layout->alignment = MAX(layout->alignment, MIN(alignment, LARGEST_IN_REGISTERS));
	if (is_class(tag))
		add_class(survey, &type, offset, depth);
	else if (tag == DW_TAG_array_type)
		add_array(survey, &type, offset, depth);
	else if (tag == DW_TAG_base_type)
		add_base_type(layout, &type, offset);
	else
		for (uint64_t size = size_of(&type), at = 0; at < MIN(size, 2 * WORD); at += WORD)
			add_scalar(layout, offset + at, MIN(size, WORD), false);
}

struct layout type_layout(Dwarf_Die *owner)
{
	struct survey survey = { .layout.alignment = 1 };
	Dwarf_Die type;
	if (!type_of(owner, &type))
		return survey.layout;
	add_type(&survey, owner, 0, 0);
	survey.layout.size = size_of(&type);
	survey.layout.is_aggregate = is_class(dwarf_tag(&type));
	survey.layout.unknown = (survey.layout.unknown || survey.fields > MOST_FIELDS ||
				 survey.layout.size > UINT32_MAX) &&
				!survey.layout.by_reference;
	return survey.layout;
}

static bool is_named(Dwarf_Die *type, const char *name)
{
	return !g_strcmp0(dwarf_diename(type), name);
}

static enum value_kind kind_of_base_type(Dwarf_Die *type)
{
	switch (die_number(type, DW_AT_encoding)) {
	case DW_ATE_boolean:
		return VALUE_BOOL;
	case DW_ATE_signed:
	case DW_ATE_signed_char:
		return is_named(type, "char") ? VALUE_CHARACTER : VALUE_SIGNED;
	case DW_ATE_unsigned:
	case DW_ATE_unsigned_char:
	case DW_ATE_UTF:
		return is_named(type, "char") && size_of(type) == 1 ? VALUE_CHARACTER
								    : VALUE_UNSIGNED;
	default:
		return VALUE_OPAQUE;
	}
}

static GArray *enumerators_of(Dwarf_Die *type)
{
	GArray *enumerators = g_array_new(FALSE, FALSE, sizeof(struct enumerator));
	Dwarf_Die child;
	for (int end = dwarf_child(type, &child); !end; end = dwarf_siblingof(&child, &child)) {
		struct enumerator one = { dwarf_diename(&child),
					  die_number(&child, DW_AT_const_value) };
		if (one.name && dwarf_tag(&child) == DW_TAG_enumerator)
			g_array_append_val(enumerators, one);
	}
	return enumerators;
}

static enum value_kind kind_of(Dwarf_Die *type)
{
	Dwarf_Die inner;
	int tag = dwarf_tag(type);
	if (tag == DW_TAG_base_type)
		return kind_of_base_type(type);
	if (tag == DW_TAG_enumeration_type)
		return type_of(type, &inner) ? kind_of_base_type(&inner) : VALUE_SIGNED;
	if (tag == DW_TAG_pointer_type && type_of(type, &inner) && is_named(&inner, "char") &&
	    size_of(&inner) == 1)
		return VALUE_STRING;
	if (is_pointer(tag) || tag == DW_TAG_subroutine_type)
		return VALUE_POINTER;
	if (size_of(type) == 2 * WORD && (is_named(type, "string") || is_named(type, "&str")))
		return VALUE_COUNTED_STRING;
	return VALUE_OPAQUE;
}

void type_describe(Dwarf_Die *owner, struct value *value)
{
	Dwarf_Die type;
	value->placeholder = "?";
	if (!type_of(owner, &type))
		return;
	uint64_t size = size_of(&type);
	value->kind = kind_of(&type);
	value->size = (uint32_t)MIN(size, WORD);
	if (!size || (size > WORD && value->kind != VALUE_COUNTED_STRING))
		value->kind = VALUE_OPAQUE;
	if (dwarf_tag(&type) == DW_TAG_enumeration_type)
		value->enumerators = enumerators_of(&type);
	if (is_class(dwarf_tag(&type)))
		value->placeholder = "{...}";
	else if (die_number(&type, DW_AT_encoding) == DW_ATE_float)
		value->placeholder = "<float>";
}

struct field_list {
	GArray *values;
	guint most;
	unsigned visited;
};

static bool is_structure(Dwarf_Die *owner, Dwarf_Die *type)
{
	return type_of(owner, type) && is_class(dwarf_tag(type)) &&
	       dwarf_tag(type) != DW_TAG_union_type;
}

static void add_field(GArray *values, Dwarf_Die *member, const char *path, uint64_t offset)
{
	struct value value = { .field = g_strdup(path), .offset = (uint32_t)offset };
	type_describe(member, &value);
	if (dwarf_hasattr(member, DW_AT_bit_size) || offset % WORD + value.size > WORD)
		value.kind = VALUE_OPAQUE;
	/* As in a string_view, no NUL need end it. */
	if (value.kind == VALUE_STRING)
		value.kind = VALUE_POINTER;
	g_array_append_val(values, value);
}

static bool list_fields(struct field_list *list, Dwarf_Die *class, const char *path,
			uint64_t offset, int depth)
{
	Dwarf_Die child, type;
	for (int end = dwarf_child(class, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);
		if (list->visited++ > MOST_FIELDS || depth > DEEPEST_TYPE)
			return false;
		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
		    dwarf_hasattr(&child, DW_AT_declaration))
			continue;
		const char *name = dwarf_diename(&child);
		g_autofree char *longer = g_strconcat(path, name ? "." : NULL, name, NULL);
		uint64_t at = offset + die_number(&child, DW_AT_data_member_location);
		if (!is_structure(&child, &type))
			add_field(list->values, &child, longer, at);
		else if (!list_fields(list, &type, longer, at, depth + 1))
			return false;
		if (list->values->len > list->most)
			return false;
	}
	return true;
}

bool type_list_fields(Dwarf_Die *owner, GArray *values, guint most)
{
	Dwarf_Die type;
	return is_structure(owner, &type) &&
	       list_fields(&(struct field_list){ values, most }, &type, "", 0, 0);
}
