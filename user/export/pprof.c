/* pprof. Concatenated messages merge, so the profile is written piece by piece. */
#include "base/id_map.h"
#include "base/system.h"
#include "export/costs.h"
#include "export/format.h"
#include "export/graph.h"
#include "export/report.h"

#include "pprof.pb-c.h"

struct writer {
	ProtobufCBuffer buffer; /* first, so that the two convert */
	struct output *out;
	const struct profile *profile;
	struct cost_list costs; /* the same in every window, or pprof would not merge them */
	GHashTable *strings, *mappings; /* for name_number() */
	struct id_map locations;	/* by function and line */
	GArray *stack;			/* the next sample's location ids, leaf first */
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
	output_bytes(((struct writer *)buffer)->out, bytes, size);
}

/* Writes a profile that holds one element of a repeated field. */
#define WRITE_ELEMENT(writer, field, element)                                                      \
	do {                                                                                       \
		Pprof__Profile piece = PPROF__PROFILE__INIT;                                       \
		piece.n_##field = 1;                                                               \
		piece.field = (__typeof__(*piece.field)[]){ element };                             \
		pprof__profile__pack_to_buffer(&piece, &(writer)->buffer);                         \
	} while (0)

static int64_t string_index(struct writer *writer, const char *text)
{
	uint32_t number;
	if (name_number(writer->strings, text, &number))
		WRITE_ELEMENT(writer, string_table, (char *)text);
	return number - 1;
}

static Pprof__ValueType value_type(struct writer *writer, const struct cost_kind *kind)
{
	static const char *const units[] = {
		[UNIT_COUNT] = "count", [UNIT_TIME] = "nanoseconds", [UNIT_BYTES] = "bytes"
	};
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
	type.type = string_index(writer, kind->name);
	type.unit = string_index(writer, units[kind->unit]);
	return type;
}

static void write_header(struct writer *writer, const struct cost_kind *shown_first)
{
	const struct profile *profile = writer->profile;
	const struct run *run = &profile->catalog->run;
	string_index(writer, "");
	for (size_t i = 0; i < writer->costs.count; i++) {
		Pprof__ValueType type = value_type(writer, writer->costs.kinds[i]);
		WRITE_ELEMENT(writer, sample_type, &type);
	}
	if (profile->total[COST_SAMPLES])
		WRITE_ELEMENT(writer, comment,
			      string_index(writer, "cpu is an estimate from samples."));
	for (unsigned i = 0; i < profile->notes->len; i++)
		WRITE_ELEMENT(writer, comment, string_index(writer, profile->notes->pdata[i]));

	Pprof__Profile header = PPROF__PROFILE__INIT;
	Pprof__ValueType period_type = value_type(writer, cost_kind(COST_CPU));
	header.time_nanos = (int64_t)(profile->begin + run->wall_offset);
	header.duration_nanos = (int64_t)(profile->end - profile->begin);
	header.period_type = &period_type;
	header.period = run->frequency ? (int64_t)(SECOND / run->frequency) : 0;
	header.default_sample_type = string_index(writer, shown_first->name);
	pprof__profile__pack_to_buffer(&header, &writer->buffer);
}

static uint64_t mapping_id(struct writer *writer, const char *object)
{
	uint32_t id;
	if (!name_number(writer->mappings, object, &id))
		return id;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	mapping.id = id;
	mapping.filename = string_index(writer, object);
	/* Or pprof would look for the binary and name the frames anew. */
	mapping.has_functions = mapping.has_filenames = true;
	mapping.has_line_numbers = mapping.has_inline_frames = true;
	WRITE_ELEMENT(writer, mapping, &mapping);
	return mapping.id;
}

/* Readers take the first mapping for the program. */
static void write_program_mapping(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	for (uint32_t i = 0; i < profile->function_count && !g_hash_table_size(writer->mappings);
	     i++) {
		const struct function *function =
			catalog_function(profile->catalog, profile->functions[i].function);
		if (function->kind == FUNCTION_NATIVE && *function->object == '/' &&
		    !strstr(short_path(function->object), ".so"))
			mapping_id(writer, function->object);
	}
}

static void write_function(struct writer *writer, uint32_t id, const char *name)
{
	const struct function *described = catalog_function(writer->profile->catalog, id);
	Pprof__Function function = PPROF__FUNCTION__INIT;
	function.id = id;
	function.name = string_index(writer, name);
	function.filename = string_index(writer, described->file);
	function.start_line = described->line;
	WRITE_ELEMENT(writer, function, &function);
}

/* Line 0 stands for the function's first line. */
static uint64_t location_id(struct writer *writer, uint32_t function, uint32_t line_number)
{
	const struct function *described = catalog_function(writer->profile->catalog, function);
	Pprof__Line line = PPROF__LINE__INIT;
	line.function_id = function;
	line.line = line_number ? line_number : described->line;
	uint32_t *id = id_map_slot(&writer->locations, id_pair(function, line.line));
	if (*id)
		return *id;
	Pprof__Location location = PPROF__LOCATION__INIT;
	location.id = *id = writer->locations.count;
	location.mapping_id = mapping_id(writer, described->object);
	location.n_line = 1;
	location.line = (Pprof__Line *[]){ &line };
	WRITE_ELEMENT(writer, location, &location);
	return location.id;
}

static void push_frame(struct writer *writer, uint32_t function, uint32_t line)
{
	uint64_t id = location_id(writer, function, line);
	g_array_append_val(writer->stack, id);
}

/* Takes the frames pushed, and of the costs either the exact ones or all the others. */
static void write_sample(struct writer *writer, const uint64_t *costs, bool exact)
{
	int64_t values[COSTS];
	for (size_t i = 0; i < writer->costs.count; i++) {
		enum cost cost = writer->costs.kinds[i]->cost;
		values[i] = (cost <= COST_TIME) == exact ? (int64_t)costs[cost] : 0;
	}
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	sample.n_location_id = writer->stack->len;
	sample.location_id = (uint64_t *)writer->stack->data;
	sample.n_value = writer->costs.count;
	sample.value = values;
	WRITE_ELEMENT(writer, sample, &sample);
	g_array_set_size(writer->stack, 0);
}

static void write_calls(struct writer *writer, const struct node *leaf)
{
	const struct node *nodes = writer->profile->calls.nodes;
	for (const struct node *node = leaf; node != nodes; node = &nodes[node->parent])
		push_frame(writer, node->function, 0);
	write_sample(writer, leaf->self, true);
}

static void write_stack(struct writer *writer, const struct stack_profile *stack)
{
	const struct catalog *catalog = writer->profile->catalog;
	for (uint32_t id = stack->stack; id; id = catalog_stack(catalog, id)->caller) {
		const struct location *location = catalog_frame(catalog, id);
		if (!profile_function(writer->profile, location->function))
			continue;
		/* pprof knows one file for a function. */
		bool at_home =
			location->file == catalog_function(catalog, location->function)->file;
		push_frame(writer, location->function, at_home ? location->line : 0);
	}
	write_sample(writer, stack->self, false);
}

static bool write_pprof(struct export_job *job, GError **error)
{
	const struct profile *profile = job->profile;
	g_autoptr(GPtrArray) names = graph_names(profile);
	g_autoptr(GHashTable) strings = name_numbers_create();
	g_autoptr(GHashTable) mappings = name_numbers_create();
	g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct writer writer = {
		.buffer = { append },
		.out = job->output,
		.profile = profile,
		.costs = costs_recorded(&profile->catalog->run, job->options->cost),
		.strings = strings,
		.mappings = mappings,
		.stack = stack,
	};
	write_header(&writer, cost_main(profile, job->options->cost));
	write_program_mapping(&writer);
	for (uint32_t i = 0; i < profile->function_count; i++) {
		uint32_t id = profile->functions[i].function;
		write_function(&writer, id, graph_name(names, id));
	}
	for (uint32_t id = 1; id < profile->calls.count; id++) {
		const struct node *node = &profile->calls.nodes[id];
		if (node->self[COST_CALLS] || node->self[COST_TIME])
			write_calls(&writer, node);
	}
	for (uint32_t i = 0; i < profile->stack_count; i++)
		write_stack(&writer, &profile->stack_costs[i]);
	id_map_clear(&writer.locations);
	return true;
}

const struct format pprof_format = {
	.name = "pprof",
	.file_patterns = (const char *const[]){ "*.pprof", "*.pb.gz", NULL },
	.gzip = true,
	.finish = write_pprof,
};
