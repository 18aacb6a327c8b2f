/* Reads source files. Their paths come from DWARF, so a traced program chooses them. */
#include "binary/private.h"

#include "base/system.h"
#include "binary/file_access.h"
#include "binary/source_text.h"

#include <fcntl.h>
#include <sys/stat.h>

#define LARGEST_SOURCE (64 << 20)

/* What follows FROM in file, or NULL. "." stands for the start of any relative path. Free it. */
static char *after_prefix(const char *file, const char *prefix)
{
	g_autofree char *from = g_canonicalize_filename(prefix, "/");
	g_autofree char *whole = g_canonicalize_filename(file, "/");
	size_t length = strlen(from);
	if (g_path_is_absolute(prefix) != g_path_is_absolute(file))
		return NULL;
	if (length == 1)
		return g_strdup(whole);
	bool matches = g_str_has_prefix(whole, from) && (whole[length] == '/' || !whole[length]);
	return matches ? g_strdup(whole + length) : NULL;
}

/* The user chose TO, so the user's rights apply; the program chose the rest, so it stays in TO. */
static int open_mapped(const char *file, const char *map)
{
	g_auto(GStrv) sides = g_strsplit(map, "=", 2);
	g_autofree char *rest = sides[0] && sides[1] ? after_prefix(file, sides[0]) : NULL;
	if (!rest)
		return -1;
	struct file_access access = file_access_invoking();
	if (!*rest)
		return file_access_open(access, sides[1]);
	AUTO_CLOSE int directory = file_access_open_root(access.owner, sides[1]);
	access.root = directory;
	return directory < 0 ? -1 : file_access_open(access, rest);
}

/* Both the process's user and the one who will see the text must be able to read it. */
static int open_in_place(struct file_access access, const char *file)
{
	struct file_access as_invoker = { access.root, owner_invoking() };
	AUTO_CLOSE int by_owner = g_path_is_absolute(file) ? file_access_open(access, file) : -1;
	int by_invoker = by_owner < 0 ? -1 : file_access_open(as_invoker, file);
	struct stat one, other;
	if (fstat(by_owner, &one) || fstat(by_invoker, &other) || one.st_dev != other.st_dev ||
	    one.st_ino != other.st_ino)
		close_fd(&by_invoker);
	return by_invoker;
}

static GStrv split_lines(const char *text, const char *end)
{
	GPtrArray *lines = g_ptr_array_new();
	while (text < end) {
		const char *stop = strchrnul(text, '\n');
		size_t length = (size_t)(stop - text);
		g_ptr_array_add(lines, g_strndup(text, length - (length && stop[-1] == '\r')));
		text = stop + 1;
	}
	g_ptr_array_add(lines, NULL);
	return (GStrv)g_ptr_array_free(lines, FALSE);
}

/* Takes over opened, which may be -1. */
static GStrv read_lines(int opened)
{
	AUTO_CLOSE int fd = opened;
	struct stat status;
	if (fd < 0 || fstat(fd, &status) || status.st_size > LARGEST_SOURCE)
		return NULL;
	size_t size = (size_t)status.st_size;
	g_autofree char *text = g_malloc0(size + 1);
	if (read(fd, text, size) != status.st_size || strlen(text) != size)
		return NULL;
	return split_lines(text, text + size);
}

GStrv source_file_read_mapped(const char *file, char *const *path_maps)
{
	int fd = -1;
	for (; fd < 0 && path_maps && *path_maps; path_maps++)
		fd = open_mapped(file, *path_maps);
	return read_lines(fd);
}

GStrv source_file_read(struct file_access access, const char *file, char *const *path_maps)
{
	return source_file_read_mapped(file, path_maps) ?: read_lines(open_in_place(access, file));
}

GStrv binary_read_source(struct binary *binary, const char *file, char *const *path_maps)
{
	return source_file_read(binary->access, file, path_maps);
}
