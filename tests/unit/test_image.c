#include "target/image.h"

#include "plan/plan.h"

#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

static void map(struct process *process, struct objects *objects, uint64_t start, uint64_t end,
		uint64_t inode, uint64_t time)
{
	struct region region = { start, end, .inode = inode, .path = "/no/such/library (deleted)" };
	assert_true(process_map(process, objects, &region, time));
}

static void old_records_find_old_mappings(void **state)
{
	struct objects *objects = objects_create(NULL);
	struct process *process = process_create(getpid(), 1, 1);
	const struct image *image = &process->image;
	map(process, objects, 0x1000, 0x9000, 1, 10);
	map(process, objects, 0x3000, 0x5000, 2, 20);
	map(process, objects, 0x4000, 0x6000, 3, 30);

	assert_int_equal(image_mapping_at(image, 0x4000, 15)->object->id, 1);
	assert_int_equal(image_mapping_at(image, 0x4000, 25)->object->id, 2);
	assert_int_equal(image_mapping_at(image, 0x4000, 35)->object->id, 3);
	assert_null(image_mapping_at(image, 0x9000, 35));
	const struct mapping *tail = image_mapping_at(image, 0x8fff, 35);
	assert_int_equal(tail->start, 0x6000);
	assert_int_equal(tail->offset, 0x5000);
	assert_string_equal(tail->object->path, "/no/such/library");
	g_autoptr(GError) error = NULL;
	assert_null(object_binary(tail->object, &error));
	assert_non_null(strstr(error->message, "/no/such/library"));

	process_forget(process, 25);
	assert_int_equal(process->unmapped->len, 2);
	process_destroy(process);
	objects_destroy(objects);
}

static void own_executable_comes_first_with_the_loaders_bias(void **state)
{
	struct objects *objects = objects_create(NULL);
	struct process *process = process_create(getpid(), 1, 0);
	assert_true(process_scan_code(process, objects));
	assert_false(process_scan_code(process, objects));
	g_autoptr(GArray) loaded = image_loaded_objects(&process->image);
	const struct loaded_object *first = (const struct loaded_object *)loaded->data;
	assert_ptr_equal(image_object_of(&process->image, first->binary),
			 process->image.executable);
	assert_int_equal(first->bias, _r_debug.r_map->l_addr);
	process_destroy(process);
	objects_destroy(objects);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(old_records_find_old_mappings),
		cmocka_unit_test(own_executable_comes_first_with_the_loaders_bias),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
