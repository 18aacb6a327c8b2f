#include "binary/perf_map.h"

#include "base/system.h"
#include "binary/file_access.h"

#include <sys/stat.h>

#define LONGEST_LINE (64 << 10)
#define LARGEST_MAP (INT64_C(1) << 30)

struct perf_map {
	int fd;
	off_t read_so_far;
	struct tail {
		char bytes[32];
	} tail;	     /* what lay just before that */
	GTree *code; /* struct jit_code; no two overlap */
};

/* Ranges that overlap are equal, so a lookup finds any that is in the way. */
static int compare_ranges(gconstpointer one, gconstpointer other, gpointer unused)
{
	const struct code_range *a = one, *b = other;
	return (a->address >= b->address + b->size) - (b->address >= a->address + a->size);
}

struct perf_map *perf_map_open(struct file_access access, uint32_t inner_pid, int64_t not_before)
{
	g_autofree char *path = g_strdup_printf("/tmp/perf-%u.map", inner_pid);
	AUTO_CLOSE int fd = file_access_open(access, path);
	struct stat status;
	/* File times come from a coarse clock. */
	if (fd < 0 || fstat(fd, &status) || (status.st_uid && status.st_uid != access.owner.uid) ||
	    status.st_mtime + 1 < not_before / (int64_t)SECOND)
		return NULL;
	struct perf_map *map = g_new0(struct perf_map, 1);
	map->fd = g_steal_fd(&fd);
	map->code = g_tree_new_full(compare_ranges, NULL, g_free, NULL);
	return map;
}

void perf_map_close(struct perf_map *map)
{
	if (!map)
		return;
	close_fd(&map->fd);
	g_tree_unref(map->code);
	g_free(map);
}

/* "START SIZE name", the numbers in hexadecimal. */
static void add_line(struct perf_map *map, char *line)
{
	struct code_range range;
	range.address = g_ascii_strtoull(line, &line, 16);
	range.size = g_ascii_strtoull(line, &line, 16);
	if (!g_ascii_isspace(*line) || range.address + range.size <= range.address ||
	    !*g_strstrip(line))
		return;
	size_t size = strlen(line) + 1;
	struct jit_code *code = g_malloc(sizeof(*code) + size);
	*code = (struct jit_code){ range };
	memcpy(code->name, line, size);
	while (g_tree_remove(map->code, &range))
		continue;
	g_tree_insert(map->code, code, code);
}

static void read_new_lines(struct perf_map *map)
{
	char block[LONGEST_LINE];
	while (map->read_so_far < LARGEST_MAP) {
		ssize_t size = pread(map->fd, block, sizeof(block), map->read_so_far);
		char *line = block;
		for (char *end;
		     size > 0 && (end = memchr(line, '\n', (size_t)(block + size - line)));
		     line = end + 1) {
			*end = '\0';
			add_line(map, line);
		}
		/* A last line without its end is still being written. */
		bool overlong = line == block && size == sizeof(block);
		map->read_so_far += overlong ? size : line - block;
		if (size != sizeof(block))
			return;
	}
}

static struct tail read_tail(const struct perf_map *map)
{
	struct tail tail = { 0 };
	off_t size = MIN(map->read_so_far, (off_t)sizeof(tail));
	return pread(map->fd, &tail, (size_t)size, map->read_so_far - size) == size
		       ? tail
		       : (struct tail){ 0 };
}

/* A JVM writes the whole file anew each time that it is asked for it. */
void perf_map_update(struct perf_map *map)
{
	if (memcmp(read_tail(map).bytes, map->tail.bytes, sizeof(map->tail)) != 0)
		map->read_so_far = 0;
	read_new_lines(map);
	map->tail = read_tail(map);
}

struct jit_code *perf_map_at(const struct perf_map *map, uint64_t address)
{
	return g_tree_lookup(map->code, &(struct code_range){ address, 1 });
}
