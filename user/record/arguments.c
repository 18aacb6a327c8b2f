#include "record/arguments.h"

#include "base/text.h"
#include "binary/convention.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <inttypes.h>

#define FURTHEST_STACK_WORD 0xffff

struct arguments {
	struct recording *recording;
	int recipes;
	GHashTable *values; /* a recipe's key -> GArray of struct value */
};

/* Goes through a record in the order in which its recipe was written. */
struct cursor {
	const struct arguments_record *record;
	uint32_t word, string;
};

struct arguments *arguments_create(struct recording *recording, struct bpf_object *object)
{
	struct arguments *arguments = g_new(struct arguments, 1);
	*arguments = (struct arguments){
		recording,
		bpf_object__find_map_fd_by_name(object, "argument_recipes"),
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
	};
	return arguments;
}

void arguments_destroy(struct arguments *arguments)
{
	if (!arguments)
		return;
	g_hash_table_unref(arguments->values);
	g_free(arguments);
}

static uint32_t key_of(uint32_t probe, bool is_result)
{
	return probe << 1 | is_result;
}

static bool is_string(const struct value *value)
{
	return value->kind == VALUE_STRING || value->kind == VALUE_COUNTED_STRING;
}

static uint32_t words_of(const struct value *value)
{
	if (value->kind == VALUE_OPAQUE || value->places[0].kind == PLACE_CONSTANT)
		return 0;
	return value->kind == VALUE_COUNTED_STRING ? 2 : 1;
}

/* Changes the value's kind if the recipe has no room for it. */
static void add_to_recipe(struct argument_recipe *recipe, struct value *value, int32_t frame_offset)
{
	uint32_t count = words_of(value);
	if (is_string(value) && (!count || recipe->string_count == MAX_ARGUMENT_STRINGS)) {
		value->kind = VALUE_POINTER;
		count = words_of(value);
	}
	if (recipe->word_count + count > MAX_ARGUMENT_WORDS)
		value->kind = VALUE_OPAQUE;
	for (uint32_t i = 0; i < words_of(value); i++) {
		bool on_stack = value->places[i].kind == PLACE_STACK;
		uint64_t offset = on_stack ? value->places[i].where + (uint64_t)frame_offset
					   : register_offset(value->places[i].where);
		if (offset > FURTHEST_STACK_WORD)
			value->kind = VALUE_OPAQUE;
		recipe->words[recipe->word_count + i].on_stack = on_stack;
		recipe->words[recipe->word_count + i].offset = (uint32_t)offset;
	}
	if (is_string(value))
		recipe->strings[recipe->string_count++] = recipe->word_count;
	recipe->word_count += words_of(value);
}

static bool lies_in(const struct function_plan *function, const struct site *site)
{
	const struct symbol *symbol = binary_symbol_at(site->binary, site->address);
	return site->binary == function->binary && symbol && symbol->address == function->address;
}

void arguments_describe_site(struct arguments *arguments, uint32_t probe,
			     const struct function_plan *function, const struct site *site)
{
	bool is_result = site->kind != SITE_ENTRY;
	uint32_t key = key_of(probe, is_result);
	/* An exit ends its tail callers too, but the result is shown for the innermost call. */
	if (g_hash_table_contains(arguments->values, GUINT_TO_POINTER(key)) &&
	    !lies_in(function, site))
		return;
	GArray *values = is_result ? signature_result(function->binary, function->address)
				   : signature_parameters(function->binary, function->address);
	g_hash_table_insert(arguments->values, GUINT_TO_POINTER(key), values);
	struct argument_recipe recipe = { 0 };
	for (guint i = 0; i < values->len; i++)
		add_to_recipe(&recipe, &g_array_index(values, struct value, i), site->frame_offset);
	if (values->len && bpf_map_update_elem(arguments->recipes, &key, &recipe, BPF_ANY))
		catalog_note(arguments->recording->catalog, 0,
			     "--args left out some functions: there are too many probes");
}

/* A literal that the program has not touched yet is in no page that BPF can read. */
static const char *literal_at(struct arguments *arguments, const struct record *record,
			      uint64_t address, size_t *room)
{
	struct image *image = target_image(arguments->recording->target, record->pid, record->time);
	g_autoptr(GArray) objects = image && address ? image_loaded_objects(image) : NULL;
	for (guint i = 0; objects && i < objects->len; i++) {
		const struct loaded_object *object =
			&g_array_index(objects, struct loaded_object, i);
		struct section constants;
		if (!binary_section(object->binary, ".rodata", &constants))
			continue;
		uint64_t offset = address - object->bias - constants.address;
		if (offset < constants.size) {
			*room = MIN(*room, constants.size - offset);
			return (const char *)constants.bytes + offset;
		}
	}
	return NULL;
}

static void append_printable(GString *text, const char *untrusted)
{
	g_autofree char *printable = text_printable(untrusted);
	g_string_append(text, printable);
}

static void append_quoted(GString *text, const char *bytes, size_t length)
{
	g_autoptr(GString) quoted = g_string_new("\"");
	for (size_t i = 0; i < length; i++) {
		if (bytes[i] == '"' || bytes[i] == '\\' || bytes[i] == '\n')
			g_string_append_c(quoted, '\\');
		g_string_append_c(quoted, bytes[i] == '\n' ? 'n' : bytes[i]);
	}
	append_printable(text, g_string_append_c(quoted, '"')->str);
}

/* length is UINT64_MAX for a string that a NUL ends. */
static bool append_string(struct arguments *arguments, GString *text, struct cursor *cursor,
			  uint64_t address, uint64_t length)
{
	uint32_t index = cursor->string++;
	size_t room = ARGUMENT_STRING_SIZE - 1;
	const char *bytes = cursor->record->strings[index];
	if (cursor->record->unread_strings >> index & 1)
		bytes = length ? literal_at(arguments, &cursor->record->header, address, &room)
			       : "";
	if (!bytes)
		return false;
	size_t shown = strnlen(bytes, MIN(room, length));
	append_quoted(text, bytes, shown);
	if (length == UINT64_MAX ? shown == room : shown < length)
		g_string_append(text, "...");
	return true;
}

static void append_number(GString *text, const struct value *value, uint64_t word)
{
	unsigned unused_bits = 64 - 8 * value->size;
	uint64_t bits = word << unused_bits >> unused_bits;
	for (guint i = 0; value->enumerators && i < value->enumerators->len; i++) {
		const struct enumerator *each =
			&g_array_index(value->enumerators, struct enumerator, i);
		if (!((each->value ^ bits) << unused_bits))
			return append_printable(text, each->name);
	}
	if (value->kind == VALUE_BOOL)
		g_string_append(text, bits ? "true" : "false");
	else if (value->kind == VALUE_CHARACTER && g_ascii_isprint((char)bits))
		g_string_append_printf(text, "'%c'", (char)bits);
	else if (value->kind == VALUE_SIGNED)
		g_string_append_printf(text, "%" PRId64,
				       (int64_t)(word << unused_bits) >> unused_bits);
	else if (value->kind == VALUE_UNSIGNED || value->kind == VALUE_CHARACTER)
		g_string_append_printf(text, "%" PRIu64, bits);
	else
		g_string_append_printf(text, "0x%" PRIx64, bits);
}

static void append_value(struct arguments *arguments, GString *text, struct cursor *cursor,
			 const struct value *value)
{
	const __u64 *words = &cursor->record->words[cursor->word];
	uint32_t count = words_of(value);
	bool unread = cursor->record->unread_words >> cursor->word & ((1U << count) - 1);
	cursor->word += count;
	if (value->kind == VALUE_OPAQUE || unread) {
		cursor->string += is_string(value);
		g_string_append(text, value->placeholder);
	} else if (!is_string(value) || !append_string(arguments, text, cursor, words[0],
						       count == 2 ? words[1] : UINT64_MAX)) {
		append_number(text, value,
			      count ? words[0] >> 8 * value->offset : value->places[0].where);
	}
}

char *arguments_format(struct arguments *arguments, const struct record *record, size_t size)
{
	uint32_t key = key_of(record->site, arguments_is_result(record));
	const GArray *values = g_hash_table_lookup(arguments->values, GUINT_TO_POINTER(key));
	if (!values || !values->len || size < offsetof(struct arguments_record, strings))
		return NULL;
	struct cursor cursor = { (const struct arguments_record *)record };
	GString *text = g_string_new(NULL);
	for (guint i = 0; i < values->len; i++) {
		const struct value *value = &g_array_index(values, struct value, i);
		g_string_append(text, i ? "\n" : "");
		if (value->name)
			append_printable(text, value->name);
		else
			g_string_append_printf(text, "#%u", i + 1);
		append_printable(text, value->field ?: "");
		append_value(arguments, g_string_append_c(text, '='), &cursor, value);
	}
	return g_string_free(text, FALSE);
}
