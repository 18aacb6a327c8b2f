#include "record/python_process.h"

#include "base/system.h"
#include "python/names.h"
#include "python/tables.h"
#include "record/pairing.h"
#include "record/programs.h"
#include "record/python_memory.h"
#include "record/source_lines.h"

#include <bpf/bpf.h>

#define CODES_BEFORE_SWEEP 20000

static void forget_parts(struct python_code *code, enum python_part end)
{
	for (size_t part = 0; part < end; part++)
		g_clear_pointer(&code->parts[part], g_byte_array_unref);
}

static void code_destroy(struct python_code *code)
{
	forget_parts(code, PYTHON_PARTS);
	g_clear_pointer(&code->lines, g_array_unref);
	g_free(code->locations);
	g_free(code->module);
	g_free(code->name);
	g_free(code->file);
	g_free(code);
}

struct python_process *python_process_create(struct recording *recording, struct image *image,
					     struct python_build *build, int codes_map)
{
	struct python_process *process = g_new(struct python_process, 1);
	*process = (struct python_process){ .recording = recording,
					    .image = image,
					    .build = build,
					    .codes_map = codes_map,
					    .codes = g_ptr_array_new() };
	return process;
}

void python_process_destroy(struct python_process *process)
{
	for (guint i = 0; i < process->codes->len; i++) {
		struct python_code *code = process->codes->pdata[i];
		bpf_map_delete_elem(process->codes_map, &code->id);
		code_destroy(code);
	}
	g_ptr_array_unref(process->codes);
	id_map_clear(&process->code_index);
	id_map_clear(&process->open_calls);
	id_map_clear(&process->fibers);
	g_free(process->source_path);
	g_strfreev(process->source);
	g_free(process);
}

static void drop_stale_codes(struct python_process *process)
{
	GPtrArray *kept = g_ptr_array_new();
	id_map_clear(&process->code_index);
	for (guint i = 0; i < process->codes->len; i++) {
		struct python_code *code = process->codes->pdata[i];
		if (code->is_stale) {
			code_destroy(code);
		} else {
			g_ptr_array_add(kept, code);
			*id_map_slot(&process->code_index, code->id) = kept->len;
		}
	}
	g_ptr_array_unref(process->codes);
	process->codes = kept;
	process->codes_kept = kept->len;
}

/* Without its verdict, code that still runs is described again before any record names it. */
void python_process_sweep(struct python_process *process, uint64_t now)
{
	if (process->sweep_due && now > process->sweep_due) {
		process->sweep_due = 0;
		drop_stale_codes(process);
	}
	if (process->sweep_due || process->codes->len < CODES_BEFORE_SWEEP + process->codes_kept)
		return;
	for (guint i = 0; i < process->codes->len; i++) {
		struct python_code *code = process->codes->pdata[i];
		code->is_stale = true;
		bpf_map_delete_elem(process->codes_map, &code->id);
	}
	process->sweep_due = monotonic_now() + SECOND;
}

void python_process_follow_fiber(struct python_process *process, const struct record *record,
				 uint32_t fiber)
{
	if (!process->has_greenlets || !fiber)
		return;
	uint32_t *last = id_map_slot(&process->fibers, record->tid);
	if (*last && *last != fiber) {
		struct hit hit = { process->image, record, (uint64_t)*last << PYTHON_FIBER_SHIFT };
		pairing_suspend(process->recording->pairing, &hit);
		hit.frame = (uint64_t)fiber << PYTHON_FIBER_SHIFT;
		pairing_resume(process->recording->pairing, &hit);
	}
	*last = fiber;
}

static char *const *source_of(struct python_process *process, const char *path)
{
	if (g_strcmp0(process->source_path, path) != 0) {
		g_free(process->source_path);
		g_strfreev(process->source);
		process->source_path = g_strdup(path);
		process->source = source_file_read(process->image->access, path,
						   process->recording->options->source_maps);
	}
	return process->source;
}

static char *qualify_from_source(struct python_process *process, const struct python_code *code,
				 const char *name)
{
	struct scopes *scopes = g_hash_table_lookup(process->build->scopes, code->file);
	if (!scopes) {
		scopes = scopes_parse(source_of(process, code->file));
		g_hash_table_insert(process->build->scopes, g_strdup(code->file), scopes);
	}
	return scopes_qualify(scopes, name, code->first_line);
}

static const char *part_text(struct python_code *code, enum python_part part)
{
	return (const char *)g_byte_array_append(code->parts[part], (const uint8_t *)"", 1)->data;
}

/* code.replace() can change a function's name and leave its qualified name behind. */
static bool is_qualified_form(const char *qualified, const char *name)
{
	g_autofree char *end = g_strconcat(".", name, NULL);
	return g_str_has_suffix(qualified, end);
}

static void complete(struct python_process *process, struct python_code *code)
{
	const struct interpreter *interpreter = process->build->interpreter;
	const char *name = part_text(code, PYTHON_NAME);
	const char *qualified = part_text(code, PYTHON_QUALIFIED_NAME);
	code->file = g_strdup(part_text(code, PYTHON_FILE));
	const char *declared = part_text(code, PYTHON_MODULE);
	code->module = python_module_name(declared, code->file);
	code->is_script = python_module_is_script(declared);
	g_autofree char *from_source = interpreter->at.code_qualified_name
					       ? NULL
					       : qualify_from_source(process, code, name);
	/* A name that BPF could not reach stays empty if the process ends before it is read. */
	if (!*name)
		qualified = *qualified ? qualified : UNKNOWN_NAME;
	else if (!is_qualified_form(qualified, name))
		qualified = from_source ?: name;
	code->name = g_strconcat(code->module, ".", qualified, NULL);
	const GByteArray *table = code->parts[PYTHON_LINES];
	code->lines = line_table_decode(interpreter->layout->line_format, table->data, table->len,
					code->first_line);
	forget_parts(code, PYTHON_HANDLERS);
}

static void append_piece(struct python_code *code, const struct python_piece *piece)
{
	GByteArray *part = code->parts[piece->header.site];
	size_t size = MIN(piece->size - piece->offset, PYTHON_PIECE_SIZE);
	if (piece->header.site < PYTHON_LINES)
		python_text_append(part, piece->bytes, size,
				   piece->header.flags & PYTHON_PIECE_WIDTH);
	else
		g_byte_array_append(part, piece->bytes, size);
}

static void append_unread(struct python_process *process, struct python_code *code,
			  struct python_piece piece)
{
	for (; python_read_piece(process, &piece); piece.offset += PYTHON_PIECE_SIZE) {
		append_piece(code, &piece);
		if (python_piece_ends_part(&piece))
			break;
	}
}

static struct python_code *find_code(const struct python_process *process, uint64_t id)
{
	uint32_t index = id_map_get(&process->code_index, id);
	return index ? process->codes->pdata[index - 1] : NULL;
}

void python_process_forget_sent(const struct python_process *process, const struct record *record,
				uint64_t id)
{
	uint32_t ring = record->tid & programs_state(process->recording->programs)->ring_mask;
	uint64_t key = PYTHON_SENT_KEY(id, ring);
	bpf_map_delete_elem(process->codes_map, &key);
}

static struct python_code *begin_code(struct python_process *process,
				      const struct python_piece *piece, struct python_code *code)
{
	if (!code) {
		code = g_new0(struct python_code, 1);
		g_ptr_array_add(process->codes, code);
		*id_map_slot(&process->code_index, piece->code) = process->codes->len;
	}
	forget_parts(code, PYTHON_PARTS);
	*code = (struct python_code){ piece->code, .first_line = piece->first_line };
	code->first_traceable = process->build->interpreter->at.code_first_traceable
					? (int32_t)piece->first_traceable
					: INT32_MIN;
	for (size_t part = 0; part < PYTHON_PARTS; part++)
		code->parts[part] = g_byte_array_new();
	return code;
}

struct python_code *python_process_take_piece(struct python_process *process,
					      const struct python_piece *piece)
{
	struct python_code *code = find_code(process, piece->code);
	uint32_t part = piece->header.site;
	if (!code || !code->file) {
		if (part == PYTHON_MODULE && !piece->offset)
			code = begin_code(process, piece, code);
		/* Two threads may describe one object at once: take each piece once, in order. */
		if (!code || part != code->next_part || piece->offset != code->next_offset)
			return NULL;
		if (piece->header.flags & PYTHON_PIECE_UNREAD)
			append_unread(process, code, *piece);
		else
			append_piece(code, piece);
		code->next_offset =
			python_piece_ends_part(piece) ? 0 : piece->offset + PYTHON_PIECE_SIZE;
		code->next_part += !code->next_offset;
		if (code->next_part == PYTHON_PARTS)
			complete(process, code);
	}
	if (!code->file || part != PYTHON_PARTS - 1 || !python_piece_ends_part(piece))
		return NULL;
	return code;
}

static void empty_map(int map)
{
	uint64_t key = 0, next = 0;
	for (bool more = !bpf_map_get_next_key(map, NULL, &key); more; key = next) {
		more = !bpf_map_get_next_key(map, &key, &next);
		bpf_map_delete_elem(map, &key);
	}
}

void python_process_give_verdict(struct python_process *process, struct python_code *code)
{
	code->is_stale = false;
	uint32_t verdict = code->wanted ? PYTHON_WANTED : PYTHON_IGNORED;
	/* A program that compiles code for ever fills the map. What is in use comes back. */
	if (bpf_map_update_elem(process->codes_map, &code->id, &verdict, BPF_ANY) == -E2BIG)
		empty_map(process->codes_map);
}

struct python_code *python_process_code(struct python_process *process, const struct record *record,
					uint64_t id)
{
	struct python_code *code = id ? find_code(process, id) : NULL;
	if (code && code->file)
		return code;
	if (id)
		python_process_forget_sent(process, record, id);
	return NULL;
}

struct function python_code_describe(const struct python_code *code)
{
	return (struct function){ code->name, code->module, code->file, code->first_line,
				  FUNCTION_PYTHON };
}

uint32_t python_code_function(struct python_process *process, struct python_code *code)
{
	if (!code->function)
		code->function = catalog_add_function(process->recording->catalog,
						      python_code_describe(code));
	return code->function;
}

static void add_source(struct python_process *process, const struct python_code *code,
		       uint32_t first, uint32_t last)
{
	struct catalog *catalog = process->recording->catalog;
	const char *path = catalog_string(catalog, code->file);
	if (first == last && catalog_source_text(catalog, path, first))
		return;
	char *const *lines = source_of(process, code->file);
	if (lines)
		source_lines_copy(catalog, path, lines, g_strv_length((char **)lines), first, last);
}

uint32_t python_code_location(struct python_process *process, struct python_code *code,
			      int32_t instruction)
{
	if (!code->locations)
		code->locations = g_new0(uint32_t, code->lines->len + 1);
	size_t index = line_table_find(code->lines, instruction);
	if (code->locations[index])
		return code->locations[index];
	uint32_t line = index < code->lines->len
				? g_array_index(code->lines, struct line_range, index).line
				: 0;
	struct location location = { code->file, python_code_function(process, code),
				     line ?: code->first_line };
	if (process->recording->options->memory)
		add_source(process, code, location.line, location.line);
	return code->locations[index] = catalog_add_location(process->recording->catalog, location);
}

void python_code_add_source(struct python_process *process, struct python_code *code)
{
	uint32_t last = code->first_line;
	for (guint i = 0; i < code->lines->len; i++)
		last = MAX(last, g_array_index(code->lines, struct line_range, i).line);
	add_source(process, code, code->first_line, last);
}
