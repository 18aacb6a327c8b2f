/*
 * Two witnesses tell where a parameter is. Its DWARF location is right even when the compiler has
 * changed the function's signature, but unoptimised code gives none for the first instruction.
 * The calling convention always has an answer, but holds only for an unchanged signature.
 */
#include "binary/signature.h"

#include "binary/convention.h"
#include "binary/debug_info.h"

#include <dwarf.h>

#define MOST_PARAMETERS 64
#define RAW_REGISTERS 6
#define WORD 8
/* Fields must not crowd later parameters out of the words that a probe reads. */
#define MOST_WITH_FIELDS 16

struct function_entry {
	struct binary *binary;
	uint64_t address;
	Dwarf_Die die; /* of this copy of the function */
	bool is_go;
	bool conventional; /* nothing so far speaks against the calling convention */
};

static void clear_value(gpointer value)
{
	g_clear_pointer(&((struct value *)value)->enumerators, g_array_unref);
	g_free(((struct value *)value)->field);
}

static GArray *values_create(void)
{
	GArray *values = g_array_new(FALSE, TRUE, sizeof(struct value));
	g_array_set_clear_func(values, clear_value);
	return values;
}

static GArray *raw_registers(const struct machine_register *registers, size_t count)
{
	GArray *values = values_create();
	for (size_t i = 0; i < count; i++) {
		struct value value = { registers[i].name,
				       "?",
				       VALUE_POINTER,
				       sizeof(uint64_t),
				       { { PLACE_REGISTER, registers[i].number } } };
		g_array_append_val(values, value);
	}
	return values;
}

/* False if DWARF does not describe it. -g1 names functions, but neither types nor parameters. */
static bool find_function(struct binary *binary, uint64_t address, struct function_entry *function)
{
	const struct symbol *symbol = binary_symbol_at(binary, address);
	uint32_t flags = symbol ? symbol->flags : 0;
	*function = (struct function_entry){ binary, address, .is_go = flags & SYMBOL_GO };
	struct unit *unit = debug_info_unit_at(binary, address);
	const struct scope *scope = unit_function_at(unit, address);
	if (!scope || !unit->has_types)
		return false;
	function->die = scope->die;
	function->conventional =
		!(flags & (SYMBOL_CLONE | SYMBOL_PART | SYMBOL_GO)) &&
		dwarf_srclang(&unit->die) != DW_LANG_Rust &&
		die_number(&function->die, DW_AT_calling_convention) <= DW_CC_normal;
	return debug_info_with_locations(binary, &function->die);
}

static void list_parameters(Dwarf_Die *parent, GArray *parameters, bool in_pack)
{
	Dwarf_Die child;
	for (int end = dwarf_child(parent, &child); !end && parameters->len < MOST_PARAMETERS;
	     end = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) == DW_TAG_formal_parameter)
			g_array_append_val(parameters, child);
		else if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack && !in_pack)
			list_parameters(&child, parameters, true);
	}
}

static bool is_go_result(Dwarf_Die *parameter)
{
	Dwarf_Attribute attribute;
	bool flag = false;
	dwarf_formflag(dwarf_attr_integrate(parameter, DW_AT_variable_parameter, &attribute),
		       &flag);
	return flag;
}

/* In the source's order, which a clone does not keep; each is this copy's entry if it has one. */
static GArray *parameters_of(struct function_entry *function)
{
	g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
	GArray *all = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
	Dwarf_Die origin = die_origin(function->die);
	list_parameters(&function->die, own, false);
	list_parameters(&origin, all, false);
	for (guint i = all->len; i--;) {
		Dwarf_Die *parameter = &g_array_index(all, Dwarf_Die, i);
		const char *name = dwarf_diename(parameter);
		/* GCC lists the hidden parameters of every variant of a constructor. */
		bool absent = !g_strcmp0(name, "__in_chrg") || !g_strcmp0(name, "__vtt_parm");
		for (guint j = 0; j < own->len; j++) {
			if (die_origin(g_array_index(own, Dwarf_Die, j)).addr != parameter->addr)
				continue;
			*parameter = g_array_index(own, Dwarf_Die, j);
			absent = false;
		}
		if (absent || is_go_result(parameter))
			g_array_remove_index(all, i);
	}
	return all;
}

static bool frame_base_is_cfa(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *steps;
	size_t count;
	return !dwarf_getlocation(dwarf_attr(function, DW_AT_frame_base, &attribute), &steps,
				  &count) &&
	       count == 1 && steps->atom == DW_OP_call_frame_cfa;
}

/* Any other register or stack slot is where the prologue will put the value. */
static struct place place_of_step(struct function_entry *function, const Dwarf_Op *step)
{
	for (const struct machine_register *each = function->is_go ? go_registers
								   : parameter_registers;
	     each->name; each++)
		if (step->atom == DW_OP_reg0 + each->number)
			return (struct place){ PLACE_REGISTER, each->number };
	if (step->atom == DW_OP_fbreg && (int64_t)step->number >= 0 && !function->is_go &&
	    frame_base_is_cfa(&function->die))
		return (struct place){ PLACE_STACK, first_stack_parameter + step->number };
	return (struct place){ PLACE_UNKNOWN };
}

/* Returns whether the compiler kept the parameter at all. */
static bool locate(struct function_entry *function, Dwarf_Die *parameter, struct value *value)
{
	Dwarf_Attribute attribute;
	Dwarf_Word constant;
	Dwarf_Op *steps;
	size_t count;
	if (!dwarf_formudata(dwarf_attr(parameter, DW_AT_const_value, &attribute), &constant)) {
		value->places[0] = (struct place){ PLACE_CONSTANT, constant };
		return false;
	}
	if (!dwarf_attr(parameter, DW_AT_location, &attribute))
		return false;
	if (dwarf_getlocation_addr(&attribute, function->address, &steps, &count, 1) != 1)
		return true;
	if (count == 1)
		value->places[0] = place_of_step(function, steps);
	for (size_t i = 0; count == 4 && i < 2 && steps[2 * i + 1].atom == DW_OP_piece; i++)
		value->places[i] = place_of_step(function, &steps[2 * i]);
	return !count || steps[count - 1].atom != DW_OP_stack_value;
}

/* clang's callers leave any old value in what the callee does not use, and DWARF then omits it. */
static bool is_omitted(struct function_entry *function, Dwarf_Die *parameter, uint64_t offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *steps;
	size_t count;
	if (!dwarf_attr(parameter, DW_AT_location, &attribute))
		return !dwarf_hasattr(parameter, DW_AT_const_value);
	if (dwarf_getlocation_addr(&attribute, function->address, &steps, &count, 1) != 1)
		return false;
	uint64_t covered = 0;
	for (size_t i = 0; i < count; i++) {
		if (steps[i].atom != DW_OP_piece)
			continue;
		covered += steps[i].number;
		if (offset < covered)
			return !i || steps[i - 1].atom == DW_OP_piece;
	}
	return covered;
}

static bool is_readable(const struct value *value)
{
	return value->kind != VALUE_OPAQUE && value->places[0].kind != PLACE_UNKNOWN &&
	       (value->kind != VALUE_COUNTED_STRING || value->places[1].kind != PLACE_UNKNOWN);
}

/* Also settles function->conventional. Only a static function's signature can be changed. */
static GArray *read_parameters(struct function_entry *function)
{
	g_autoptr(GArray) parameters = parameters_of(function);
	GArray *values = g_array_set_size(values_create(), parameters->len);
	struct place by_convention[MOST_PARAMETERS];
	struct layout result = type_layout(&function->die);
	struct convention convention = convention_begin(&result);
	const struct symbol *symbol = binary_symbol_at(function->binary, function->address);
	bool is_static = !symbol || symbol->flags & SYMBOL_LOCAL;
	for (guint i = 0; i < values->len; i++) {
		Dwarf_Die *parameter = &g_array_index(parameters, Dwarf_Die, i);
		struct value *value = &g_array_index(values, struct value, i);
		struct layout layout = type_layout(parameter);
		struct place expected = by_convention[i] = convention_next(&convention, &layout);
		value->name = die_string(parameter, DW_AT_name);
		type_describe(parameter, value);
		if (!locate(function, parameter, value) && is_static)
			function->conventional = false;
		if (is_readable(value) && expected.kind != PLACE_UNKNOWN && is_static &&
		    value->places[0].kind == PLACE_REGISTER &&
		    (expected.kind != PLACE_REGISTER || expected.where != value->places[0].where))
			function->conventional = false;
	}
	for (guint i = 0; i < values->len; i++) {
		struct value *value = &g_array_index(values, struct value, i);
		if (function->conventional && value->places[0].kind != PLACE_REGISTER &&
		    by_convention[i].kind != PLACE_UNKNOWN &&
		    !is_omitted(function, &g_array_index(parameters, Dwarf_Die, i), 0))
			value->places[0] = by_convention[i];
		if (!is_readable(value))
			value->kind = VALUE_OPAQUE;
	}
	return values;
}

/* A parameter, and how far it moved the calling convention on. */
struct passing {
	struct layout layout;
	struct place place;
	struct convention before, after;
};

static struct place place_of_word(const struct passing *passing, unsigned word)
{
	const struct layout *layout = &passing->layout;
	uint64_t words = (layout->size + WORD - 1) / WORD;
	if (passing->place.kind == PLACE_STACK)
		return (struct place){ PLACE_STACK, passing->place.where + (uint64_t)word * WORD };
	/* On x86-64, words that hold only floats are in registers of another kind. */
	unsigned taken = passing->after.integers - passing->before.integers;
	unsigned present = taken < words ? layout->integer_words : (1U << words) - 1;
	if (word >= words || !(present >> word & 1))
		return (struct place){ PLACE_UNKNOWN };
	unsigned from_end = (unsigned)__builtin_popcount(present >> word);
	return (struct place){ PLACE_REGISTER,
			       parameter_registers[passing->after.integers - from_end].number };
}

/* Not so if only its address is passed. */
static bool is_passed_whole(const struct passing *passing)
{
	if (passing->layout.by_reference || passing->place.kind == PLACE_UNKNOWN)
		return false;
	return passing->place.kind == PLACE_STACK
		       ? passing->after.stack - passing->before.stack >= passing->layout.size
		       : passing->layout.size <= 2 * WORD;
}

static bool any_is_readable(const GArray *fields)
{
	for (guint i = 0; i < fields->len; i++)
		if (g_array_index(fields, struct value, i).kind != VALUE_OPAQUE)
			return true;
	return false;
}

/* Puts a structure's fields in its place. Returns how many values now stand for it. */
static guint expand(struct function_entry *function, GArray *values, guint index,
		    Dwarf_Die *parameter, const struct passing *passing)
{
	g_autoptr(GArray) fields = values_create();
	guint room = MOST_WITH_FIELDS + 1 - MIN(values->len, MOST_WITH_FIELDS);
	if (!is_passed_whole(passing) || !type_list_fields(parameter, fields, room) ||
	    !any_is_readable(fields))
		return 1;
	for (guint i = 0; i < fields->len; i++) {
		struct value *field = &g_array_index(fields, struct value, i);
		field->name = g_array_index(values, struct value, index).name;
		if (!is_omitted(function, parameter, field->offset))
			field->places[0] = place_of_word(passing, field->offset / WORD);
		field->offset %= WORD;
		if (!is_readable(field))
			field->kind = VALUE_OPAQUE;
	}
	g_array_insert_vals(g_array_remove_index(values, index), index, fields->data, fields->len);
	g_array_set_clear_func(fields, NULL);
	return fields->len;
}

static GArray *with_fields(struct function_entry *function, GArray *values)
{
	g_autoptr(GArray) parameters = parameters_of(function);
	struct layout result = type_layout(&function->die);
	struct passing passing = { .after = convention_begin(&result) };
	for (guint i = 0, index = 0; function->conventional && i < parameters->len; i++) {
		Dwarf_Die *parameter = &g_array_index(parameters, Dwarf_Die, i);
		passing.layout = type_layout(parameter);
		passing.before = passing.after;
		passing.place = convention_next(&passing.after, &passing.layout);
		index += expand(function, values, index, parameter, &passing);
	}
	return values;
}

GArray *signature_parameters(struct binary *binary, uint64_t address)
{
	struct function_entry function;
	if (find_function(binary, address, &function))
		return with_fields(&function, read_parameters(&function));
	return raw_registers(function.is_go ? go_registers : parameter_registers, RAW_REGISTERS);
}

GArray *signature_result(struct binary *binary, uint64_t address)
{
	struct function_entry function;
	if (!find_function(binary, address, &function) || function.is_go)
		return raw_registers(&result_register, 1);
	if (!dwarf_hasattr_integrate(&function.die, DW_AT_type))
		return values_create();
	g_array_unref(read_parameters(&function));
	/* A changed signature may have lost its result. */
	if (!function.conventional)
		return raw_registers(&result_register, 1);
	struct value value = { "return", .places[0] = { PLACE_REGISTER, result_register.number } };
	type_describe(&function.die, &value);
	if (!is_readable(&value))
		value.kind = VALUE_OPAQUE;
	return g_array_append_vals(values_create(), &value, 1);
}
