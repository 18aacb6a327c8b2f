#include "target/procfs.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sysmacros.h>

enum {
	TASK_EXITING = 0x4,
	TASK_KERNEL_THREAD = 0x200000,
};

struct proc_path proc_path(uint32_t tid, const char *name)
{
	struct proc_path path;
	g_snprintf(path.text, sizeof path.text, "/proc/%u/%s", tid, name);
	return path;
}

char *proc_read(uint32_t tid, const char *name, size_t *size)
{
	char *text;
	return g_file_get_contents(proc_path(tid, name).text, &text, size, NULL) ? text : NULL;
}

static uint64_t ticks_to_monotonic(uint64_t ticks)
{
	uint64_t now = monotonic_now();
	struct timespec boot;
	clock_gettime(CLOCK_BOOTTIME, &boot);
	uint64_t age =
		boot.tv_sec * SECOND + boot.tv_nsec - ticks * (SECOND / sysconf(_SC_CLK_TCK));
	return age < now ? now - age : 0;
}

bool proc_stat(uint32_t pid, uint32_t tid, struct task_stat *stat)
{
	enum {
		PARENT = 1,
		FLAGS = 6,
		STARTED = 19
	};
	/* Unlike the process's own file, this one does not add up all its threads. */
	g_autofree char *file = g_strdup_printf("task/%u/stat", tid);
	g_autofree char *text = proc_read(pid, file, NULL);
	char *name = text ? strchr(text, '(') : NULL;
	char *name_end = name ? strrchr(name, ')') : NULL;
	if (!name_end || !name_end[1])
		return false;
	g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", STARTED + 2);
	if (g_strv_length(fields) <= STARTED)
		return false;
	uint64_t flags = strtoull(fields[FLAGS], NULL, 10);
	*stat = (struct task_stat){
		.parent = strtoul(fields[PARENT], NULL, 10),
		.started = ticks_to_monotonic(strtoull(fields[STARTED], NULL, 10)),
		.exiting = flags & TASK_EXITING,
		.kernel_thread = flags & TASK_KERNEL_THREAD,
	};
	*name_end = 0;
	g_strlcpy(stat->name, name + 1, sizeof stat->name);
	return true;
}

/* The last number on a line: the innermost pid, or the id that file access goes by. */
static uint64_t last_number(const char *text, const char *key, int base)
{
	const char *line = strstr(text, key);
	if (!line)
		return 0;
	const char *last = memrchr(line + 1, '\t', strcspn(line + 1, "\n"));
	return last ? strtoull(last, NULL, base) : 0;
}

bool proc_status(uint32_t tid, struct task_status *status)
{
	g_autofree char *text = proc_read(tid, "status", NULL);
	if (!text)
		return false;
	*status = (struct task_status){
		.pid = last_number(text, "\nTgid:", 10),
		.inner_pid = last_number(text, "\nNStgid:", 10),
		.tracer = last_number(text, "\nTracerPid:", 10),
		.owner = { last_number(text, "\nUid:", 10), last_number(text, "\nGid:", 10) },
		.seccomp = last_number(text, "\nSeccomp:", 10),
		.blocked = last_number(text, "\nSigBlk:", 16),
		.ignored = last_number(text, "\nSigIgn:", 16),
		.caught = last_number(text, "\nSigCgt:", 16),
	};
	return status->pid;
}

uint64_t proc_auxiliary_value(uint32_t tid, uint64_t type)
{
	size_t size = 0;
	g_autofree uint64_t *pairs = (uint64_t *)proc_read(tid, "auxv", &size);
	for (size_t i = 0; pairs && i + 1 < size / sizeof *pairs; i += 2)
		if (pairs[i] == type)
			return pairs[i + 1];
	return 0;
}

uint64_t proc_resident_bytes(uint32_t tid)
{
	g_autofree char *text = proc_read(tid, "statm", NULL);
	const char *resident = text ? strchr(text, ' ') : NULL;
	return resident ? strtoull(resident, NULL, 10) * getpagesize() : 0;
}

static GArray *numbered_entries(const char *path)
{
	GArray *ids = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	for (const char *name; directory && (name = g_dir_read_name(directory));) {
		uint32_t id = strtoul(name, NULL, 10);
		if (id)
			g_array_append_val(ids, id);
	}
	return ids;
}

GArray *proc_processes(void)
{
	return numbered_entries("/proc");
}

GArray *proc_threads(uint32_t pid)
{
	return numbered_entries(proc_path(pid, "task").text);
}

uint32_t proc_live_thread(uint32_t pid)
{
	struct task_stat stat;
	if (!proc_stat(pid, pid, &stat))
		return 0;
	if (!stat.exiting)
		return pid;
	g_autoptr(GArray) threads = proc_threads(pid);
	for (size_t i = 0; i < threads->len; i++) {
		uint32_t tid = g_array_index(threads, uint32_t, i);
		if (proc_stat(pid, tid, &stat) && !stat.exiting)
			return tid;
	}
	return 0;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static bool parse_region(char *line, struct region *region)
{
	region->start = strtoull(line, &line, 16);
	region->end = strtoull(line + 1, &line, 16);
	if (strnlen(line, 6) < 6 || line[3] != 'x')
		return false;
	region->offset = strtoull(line + 5, &line, 16);
	unsigned major = strtoul(line, &line, 16);
	unsigned minor = strtoul(line + 1, &line, 16);
	region->device = makedev(major, minor);
	region->inode = strtoull(line, &line, 10);
	line += strspn(line, " ");
	region->path = g_strndup(line, strcspn(line, "\n"));
	return true;
}

static void clear_region(void *region)
{
	g_free(((struct region *)region)->path);
}

GArray *proc_regions(uint32_t tid)
{
	FILE *maps = fopen(proc_path(tid, "maps").text, "re");
	if (!maps)
		return NULL;
	GArray *regions = g_array_new(false, false, sizeof(struct region));
	g_array_set_clear_func(regions, clear_region);
	g_autofree char *line = NULL;
	for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
		struct region region;
		if (parse_region(line, &region))
			g_array_append_val(regions, region);
	}
	(void)fclose(maps);
	return regions;
}

bool proc_is_readable(void)
{
	/* Nothing here has more than two files open at once. */
	AUTO_CLOSE int first = open("/proc", O_PATH | O_CLOEXEC);
	AUTO_CLOSE int second = open("/proc", O_PATH | O_CLOEXEC);
	return first >= 0 && second >= 0;
}

bool proc_is_ours(void)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);
	return self && strtol(self, NULL, 10) == getpid();
}
