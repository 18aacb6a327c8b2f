#include "binary/convention.h"

#define WORD UINT64_C(8)
#define FLOAT_REGISTERS 8

static const struct layout pointer = { .has_integers = true, .size = WORD, .integer_words = 1 };

static uint64_t round_up(uint64_t size, uint64_t alignment)
{
	return (size + alignment - 1) / alignment * alignment;
}

static struct place take_stack(struct convention *convention, const struct layout *layout)
{
	uint64_t offset = round_up(convention->stack, MAX(layout->alignment, WORD));
	convention->stack = offset + round_up(layout->size, WORD);
	return (struct place){ PLACE_STACK, first_stack_parameter + offset };
}

static struct place take_integers(struct convention *convention, unsigned count)
{
	unsigned first = convention->integers;
	convention->integers += count;
	return count ? (struct place){ PLACE_REGISTER, parameter_registers[first].number }
		     : (struct place){ PLACE_UNKNOWN };
}

#if defined(__x86_64__)
#define INTEGER_REGISTERS 6

const struct machine_register parameter_registers[] = {
	{ "rdi", 5 }, { "rsi", 4 }, { "rdx", 1 }, { "rcx", 2 }, { "r8", 8 }, { "r9", 9 }, { 0 },
};
const struct machine_register go_registers[] = {
	{ "rax", 0 }, { "rbx", 3 }, { "rcx", 2 },  { "rdi", 5 },  { "rsi", 4 },
	{ "r8", 8 },  { "r9", 9 },  { "r10", 10 }, { "r11", 11 }, { 0 },
};
const struct machine_register result_register = { "rax", 0 };
const uint64_t first_stack_parameter = WORD;

uint32_t register_offset(uint64_t number)
{
	static const uint8_t words[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6 };
	return words[number % G_N_ELEMENTS(words)] * WORD;
}

static bool is_in_memory(const struct layout *layout)
{
	return layout->size > 2 * WORD || layout->misaligned;
}

/* Whether a wide vector is passed in a register depends on the compiler's options. */
static bool is_unclear(const struct layout *layout)
{
	return layout->unknown || (layout->float_sizes >= 4 * WORD && !layout->by_reference);
}

struct convention convention_begin(const struct layout *result)
{
	bool on_x87 = result->has_long_double && !result->is_aggregate;
	bool hidden_pointer = result->by_reference || (is_in_memory(result) && !on_x87);
	return (struct convention){ .integers = hidden_pointer, .lost = is_unclear(result) };
}

static struct place assign(struct convention *convention, const struct layout *layout)
{
	unsigned integers = (unsigned)__builtin_popcount(layout->integer_words);
	unsigned floats =
		(unsigned)__builtin_popcount(layout->float_words & ~layout->integer_words);
	if (layout->float_sizes == 2 * WORD)
		floats = MIN(floats, 1);
	if (is_in_memory(layout) || layout->has_long_double ||
	    convention->integers + integers > INTEGER_REGISTERS ||
	    convention->floats + floats > FLOAT_REGISTERS)
		return take_stack(convention, layout);
	convention->floats += floats;
	return take_integers(convention, integers);
}

#elif defined(__aarch64__)
#define INTEGER_REGISTERS 8

const struct machine_register parameter_registers[] = {
	{ "x0", 0 }, { "x1", 1 }, { "x2", 2 }, { "x3", 3 }, { "x4", 4 },
	{ "x5", 5 }, { "x6", 6 }, { "x7", 7 }, { 0 },
};
const struct machine_register go_registers[] = {
	{ "x0", 0 }, { "x1", 1 }, { "x2", 2 }, { "x3", 3 }, { "x4", 4 },   { "x5", 5 },
	{ "x6", 6 }, { "x7", 7 }, { "x8", 8 }, { "x9", 9 }, { "x10", 10 }, { 0 },
};
const struct machine_register result_register = { "x0", 0 };
const uint64_t first_stack_parameter = 0;

uint32_t register_offset(uint64_t number)
{
	return (uint32_t)(number * WORD);
}

static bool is_unclear(const struct layout *layout)
{
	return layout->unknown;
}

/* The address of a large result has a register of its own. */
struct convention convention_begin(const struct layout *result)
{
	return (struct convention){ 0 };
}

/* How many floating-point registers it takes: one to four floats of one size, and nothing else. */
static unsigned count_floats(const struct layout *layout)
{
	bool uniform = !layout->has_integers && __builtin_popcountll(layout->float_sizes) == 1;
	uint64_t count = uniform ? layout->size / layout->float_sizes : 0;
	return count <= 4 ? (unsigned)count : 0;
}

static struct place assign(struct convention *convention, const struct layout *layout)
{
	unsigned floats = count_floats(layout);
	if (floats) {
		convention->floats += floats;
		return convention->floats > FLOAT_REGISTERS ? take_stack(convention, layout)
							    : (struct place){ PLACE_UNKNOWN };
	}
	if (layout->size > 2 * WORD)
		layout = &pointer;
	unsigned integers = (unsigned)(round_up(layout->size, WORD) / WORD);
	if (layout->alignment == 2 * WORD)
		convention->integers += convention->integers % 2;
	if (convention->integers + integers <= INTEGER_REGISTERS)
		return take_integers(convention, integers);
	convention->integers = INTEGER_REGISTERS;
	return take_stack(convention, layout);
}
#endif

struct place convention_next(struct convention *convention, const struct layout *parameter)
{
	convention->lost |= is_unclear(parameter);
	if (convention->lost)
		return (struct place){ PLACE_UNKNOWN };
	return assign(convention, parameter->by_reference ? &pointer : parameter);
}
