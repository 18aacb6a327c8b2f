/* Finds the interpreters, tells BPF of them, and hands out what it sends back. */
#include "record/python_private.h"

#include "base/system.h"
#include "python/names.h"
#include "record/python_calls.h"
#include "record/python_memory.h"
#include "record/shared_maps.h"

#include <bpf/bpf.h>

/* Buckets cost memory at once, and a run that only samples meets far fewer code objects. */
#define SAMPLED_CODES (1 << 15)
#define TRACED_CODES (1 << 18)
#define CHECKS_BEFORE_REFUSAL 8

static void build_destroy(void *self)
{
	struct python_build *build = self;
	if (!build)
		return;
	g_clear_pointer(&build->interpreter, interpreter_close);
	g_clear_pointer(&build->sites, g_array_unref);
	g_hash_table_unref(build->scopes);
	g_free(build);
}

struct python *python_create(struct recording *recording, GError **error)
{
	struct python *python = g_new0(struct python, 1);
	python->recording = recording;
	python->builds = g_hash_table_new_full(NULL, NULL, NULL, build_destroy);
	python->processes =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)python_process_destroy);
	python->stacks = python_stacks_create();
	python->traced_natives = g_hash_table_new(NULL, NULL);
	python->calls = python_calls_create(python);
	python->runtimes_map = shared_map_create(
		recording->programs, "shared_python_processes", BPF_MAP_TYPE_HASH, sizeof(uint32_t),
		sizeof(struct python_runtime), PYTHON_MAX_PROCESSES);
	python->codes_map = shared_map_create(
		recording->programs, "shared_python_codes", BPF_MAP_TYPE_HASH, sizeof(uint64_t),
		sizeof(uint32_t),
		python_calls_requested(python->calls) ? TRACED_CODES : SAMPLED_CODES);
	if (python->runtimes_map >= 0 && python->codes_map >= 0)
		return python;
	fail_errno(error, "cannot create a BPF map");
	python_destroy(python);
	return NULL;
}

void python_destroy(struct python *python)
{
	python_calls_destroy(python->calls);
	g_hash_table_unref(python->stacks);
	g_hash_table_unref(python->traced_natives);
	g_hash_table_unref(python->processes);
	g_hash_table_unref(python->builds);
	g_clear_error(&python->refusal);
	close_fd(&python->runtimes_map);
	close_fd(&python->codes_map);
	g_free(python);
}

void python_refuse(struct python *python, GError *cause)
{
	say("%s", cause->message);
	catalog_note(python->recording->catalog, 0, "%s", cause->message);
	if (python->refusal)
		g_error_free(cause);
	else
		python->refusal = cause;
}

static struct python_build *build_in(struct python *python, struct object *object)
{
	struct python_build *build;
	if (g_hash_table_lookup_extended(python->builds, object, NULL, (void **)&build))
		return build;
	struct binary *binary = object_binary(object, NULL);
	build = binary && binary_holds_python(binary) ? g_new0(struct python_build, 1) : NULL;
	g_hash_table_insert(python->builds, object, build);
	if (!build)
		return NULL;
	g_autofree char *name = g_path_get_basename(object->path);
	GError *cause = NULL;
	build->object = object;
	build->is_application = !strstr(name, "python");
	build->scopes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
					      (GDestroyNotify)scopes_destroy);
	build->interpreter = interpreter_open(binary, &cause);
	if (cause)
		python_refuse(python, cause);
	return build;
}

static struct python_build *build_of(struct python *python, const struct image *image)
{
	for (guint i = 0; i < image->mappings->len; i++) {
		struct object *object = g_array_index(image->mappings, struct mapping, i).object;
		struct python_build *build = object ? build_in(python, object) : NULL;
		if (build)
			return build->interpreter ? build : NULL;
	}
	return NULL;
}

/* An executable that links to libpython may have its own copy of a variable, which then rules. */
static uint64_t variable_address(const GArray *objects, const struct loaded_object *library,
				 const char *name)
{
	const struct loaded_object *executable = &g_array_index(objects, struct loaded_object, 0);
	uint64_t address = 0;
	if (binary_lookup(executable->binary, name, &address, NULL))
		return executable->bias + address;
	binary_lookup(library->binary, name, &address, NULL);
	return library->bias + address;
}

static void locate(struct python *python, struct python_process *process, const GArray *objects,
		   const struct loaded_object *library)
{
	const struct image *image = process->image;
	process->bias = library->bias;
	process->runtime =
		(struct python_runtime){ variable_address(objects, library, "_PyRuntime"),
					 variable_address(objects, library, "PyCode_Type"),
					 image->serial, .at = process->build->interpreter->at };
	if (!image->ended &&
	    bpf_map_update_elem(python->runtimes_map, &image->pid, &process->runtime, BPF_ANY))
		catalog_note(python->recording->catalog, 0,
			     "Python is followed in at most %d processes at once",
			     PYTHON_MAX_PROCESSES);
}

static struct python_process *discover(struct python *python, struct image *image)
{
	struct python_process *process = python_process_of(python, image);
	struct python_build *build = process ? NULL : build_of(python, image);
	g_autoptr(GArray) objects = build ? image_loaded_objects(image) : NULL;
	for (guint i = 0; objects && i < objects->len && !process; i++) {
		const struct loaded_object *loaded =
			&g_array_index(objects, struct loaded_object, i);
		if (loaded->binary != build->interpreter->binary)
			continue;
		process = python_process_create(python->recording, image, build, python->codes_map);
		g_hash_table_insert(python->processes, image, process);
		locate(python, process, objects, loaded);
	}
	return process;
}

static bool create(struct recording *recording, void **self, GError **error)
{
	*self = recording->python;
	return python_calls_prepare(recording->python->calls, error);
}

static bool check(void *self, struct image *const *images, size_t count, GError **error)
{
	struct python *python = self;
	if (!python_calls_requested(python->calls))
		return true;
	bool traceable = false;
	for (size_t i = 0; i < count; i++) {
		struct python_build *build = build_of(python, images[i]);
		traceable |= build && python_calls_find_sites(python->calls, build);
	}
	return traceable || !python->refusal || fail(error, "no Python function can be traced");
}

static bool maps_greenlet(const struct image *image)
{
	for (guint i = 0; i < image->mappings->len; i++) {
		const struct object *object =
			g_array_index(image->mappings, struct mapping, i).object;
		if (object && strstr(object->path, "/_greenlet."))
			return true;
	}
	return false;
}

static bool image_changed(void *self, struct image *image, GError **error)
{
	struct python *python = self;
	struct python_process *process = discover(python, image);
	/* After an exec, the pid's entry is that of the program before. */
	if (!process) {
		bpf_map_delete_elem(python->runtimes_map, &image->pid);
		return true;
	}
	process->has_greenlets = maps_greenlet(image);
	return python_calls_attach(python->calls, process, error);
}

static void window_begins(void *self)
{
	python_calls_begin_window(((struct python *)self)->calls);
}

static void take_piece(struct python *python, struct python_process *process,
		       const struct python_piece *piece)
{
	struct python_code *code = python_process_take_piece(process, piece);
	if (!code)
		return;
	python_calls_judge(python->calls, process, code);
	python_process_forget_sent(process, &piece->header, code->id);
}

static void take_record(void *self, struct image *image, const struct record *record, size_t size)
{
	struct python *python = self;
	/* A forked child writes records before it is told of, and may end without that. */
	struct python_process *process = discover(python, image);
	if (!process)
		return;
	if (record->kind == RECORD_PYTHON_STACK)
		python_stacks_take(python, process, (const struct python_chunk *)record);
	else if (record->kind == RECORD_PYTHON_NAME)
		take_piece(python, process, (const struct python_piece *)record);
	else
		python_calls_take(python->calls, process, record, size);
}

/* BPF names only what proves to be a code object, so a wrong layout would just go unmentioned. */
static void confirm_layout(struct python *python, struct python_process *process)
{
	struct python_build *build = process->build;
	enum python_check result = python_check_layout(process);
	process->failed_checks = result == PYTHON_DISAGREES ? process->failed_checks + 1 : 0;
	bool refused = process->failed_checks == CHECKS_BEFORE_REFUSAL;
	build->confirmed = result == PYTHON_AGREES || refused;
	if (refused)
		python_refuse(
			python,
			g_error_new(BTPROF_ERROR, ERROR_FAILED,
				    "the Python frames of %s cannot be relied on: its threads "
				    "are not laid out as in the released %s",
				    build->object->path, build->interpreter->version));
}

static void tick(void *self, uint64_t now)
{
	struct python *python = self;
	GHashTableIter processes;
	g_hash_table_iter_init(&processes, python->processes);
	for (struct python_process *process;
	     g_hash_table_iter_next(&processes, NULL, (void **)&process);) {
		if (!process->build->confirmed && !process->image->ended)
			confirm_layout(python, process);
		python_process_sweep(process, now);
	}
	python_calls_review(python->calls, now);
}

static void image_ended(void *self, struct image *image)
{
	struct python *python = self;
	struct python_runtime runtime;
	if (g_hash_table_remove(python->processes, image) &&
	    !bpf_map_lookup_elem(python->runtimes_map, &image->pid, &runtime) &&
	    runtime.serial == image->serial)
		bpf_map_delete_elem(python->runtimes_map, &image->pid);
}

static bool finish(void *self, GError **error)
{
	return python_calls_finish(((struct python *)self)->calls, error);
}

/* self is the recording's. */
static void destroy(void *self)
{
}

const struct source_type python_source = {
	.record_kinds =
		1 << RECORD_PYTHON_CALL | 1 << RECORD_PYTHON_NAME | 1 << RECORD_PYTHON_STACK,
	.create = create,
	.check = check,
	.image_changed = image_changed,
	.window_begins = window_begins,
	.record = take_record,
	.tick = tick,
	.image_ended = image_ended,
	.finish = finish,
	.destroy = destroy,
};

bool python_set_traced(void *self, uint32_t function, bool traced, GError **error)
{
	return python_calls_set_traced(((struct python *)self)->calls, function, traced, error);
}
