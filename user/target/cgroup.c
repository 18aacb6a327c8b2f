#include "target/cgroup.h"

#include "target/procfs.h"

#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/vfs.h>

static char *mount_point(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	if (!mounts)
		return NULL;
	char *found = NULL;
	for (const struct mntent *mount; !found && (mount = getmntent(mounts));)
		if (g_str_equal(mount->mnt_type, "cgroup2"))
			found = g_strdup(mount->mnt_dir);
	endmntent(mounts);
	return found;
}

static bool is_cgroup(const char *path)
{
	struct statfs system;
	return !statfs(path, &system) && system.f_type == CGROUP2_SUPER_MAGIC &&
	       g_file_test(path, G_FILE_TEST_IS_DIR);
}

char *cgroup_locate(const char *path, GError **error)
{
	if (is_cgroup(path))
		return g_canonicalize_filename(path, NULL);
	g_autofree char *mount = mount_point();
	if (!mount) {
		fail(error, "--cgroup needs the cgroup2 file system, which is not mounted");
		return NULL;
	}
	/* "0::" is how /proc/PID/cgroup begins the path. */
	const char *inside = g_str_has_prefix(path, "0::") ? path + strlen("0::") : path;
	g_autofree char *directory = g_build_filename(mount, inside, NULL);
	if (*inside && is_cgroup(directory))
		return g_steal_pointer(&directory);
	fail(error, "no such cgroup: '%s'; give a directory under %s, as /proc/PID/cgroup names it",
	     path, mount);
	return NULL;
}

/* Ends with a slash. */
static char *path_of(uint32_t pid)
{
	g_autofree char *text = proc_read(pid, "cgroup", NULL);
	g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", 0);
	for (char **line = lines; *line; line++)
		if (g_str_has_prefix(*line, "0::"))
			return g_build_path("/", *line + strlen("0::"), "/", NULL);
	return NULL;
}

char *cgroup_around(const GArray *pids)
{
	g_autofree char *common = NULL;
	for (size_t i = 0; i < pids->len; i++) {
		g_autofree char *path = path_of(g_array_index(pids, uint32_t, i));
		if (!common)
			common = g_steal_pointer(&path);
		while (path && !g_str_has_prefix(path, common)) {
			common[strlen(common) - 1] = 0;
			strrchr(common, '/')[1] = 0;
		}
	}
	g_autofree char *mount = mount_point();
	g_autofree char *directory = mount && common ? g_build_filename(mount, common, NULL) : NULL;
	return directory && is_cgroup(directory) ? g_steal_pointer(&directory) : NULL;
}

static void add_members(GHashTable *members, const char *directory, int notifier)
{
	g_autofree char *list = g_build_filename(directory, "cgroup.procs", NULL);
	inotify_add_watch(notifier, directory, IN_CREATE);
	inotify_add_watch(notifier, list, IN_MODIFY);
	g_autofree char *text = NULL;
	if (!g_file_get_contents(list, &text, NULL, NULL))
		return;
	for (char *at = text; *at; at += strspn(at, "\n"))
		g_hash_table_add(members, GUINT_TO_POINTER(strtoul(at, &at, 10)));
}

GHashTable *cgroup_members(const char *directory, int notifier)
{
	char *roots[] = { (char *)directory, NULL };
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	GHashTable *members = g_hash_table_new(NULL, NULL);
	for (const FTSENT *entry; tree && (entry = fts_read(tree));)
		if (entry->fts_info == FTS_D)
			add_members(members, entry->fts_path, notifier);
	if (tree)
		fts_close(tree);
	return members;
}
