#include "record/image_plan.h"

#include <sys/utsname.h>

/*
 * These kernels return from a uretprobe by a system call that a seccomp filter can forbid. No
 * probe can tell that short of being killed by it, so this one test goes by version.
 */
static bool seccomp_kills_uretprobes(void)
{
	struct utsname system;
	uname(&system);
	/* Debian puts the upstream version in .version, and an ABI name in .release. */
	const char *debian = strstr(system.version, "Debian ");
	g_auto(GStrv) parts =
		g_strsplit(debian ? debian + strlen("Debian ") : system.release, ".", 3);
	uint64_t version = 0;
	for (guint i = 0; i < 3; i++)
		version = version * 1000 +
			  (i < g_strv_length(parts) ? g_ascii_strtoull(parts[i], NULL, 10) : 0);
	return (version >= 6011000 && version <= 6012013) ||
	       (version >= 6013000 && version <= 6013002);
}

static bool read_image(void *image, uint64_t address, void *bytes, size_t size)
{
	return image_read(image, address, bytes, size);
}

struct plan *plan_image(struct planner *planner, struct image *image, bool avoid_uretprobes)
{
	g_autoptr(GArray) objects = image_loaded_objects(image);
	struct process_view process = {
		.objects = (const struct loaded_object *)objects->data,
		.count = objects->len,
		/* A filter can also be installed later. */
		.uretprobes_fatal = avoid_uretprobes || seccomp_kills_uretprobes(),
		.loading = image->loading,
		.read = read_image,
		.context = image,
	};
	return planner_plan(planner, &process);
}
