/* Finds a binary's debug files. One is used only if its build id or checksum is the right one. */
#include "binary/private.h"

#include "base/system.h"
#include "binary/download.h"
#include "binary/file_access.h"

#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define LONGEST_BUILD_ID 64
#define LARGEST_EMBEDDED (256 << 20)

/* Where a debug file was found: the paths that it holds are sought from there. */
struct origin {
	bool in_own_root; /* btprof's, and not the binary's */
	const char *path;
};

struct debug_files {
	struct elf_file *separate, *embedded, *shared;
	struct origin origin; /* of the last file found; at first, of the binary */
	bool sought_separate, sought_embedded;
};

/* What the file must have: this build id, or, if either has none, this checksum. */
struct identity {
	struct reader build_id;
	bool has_checksum;
	uint32_t checksum;
};

static bool is_build_id(const struct reader *id)
{
	return reader_left(id) >= 2 && reader_left(id) <= LONGEST_BUILD_ID;
}

static bool has_identity(const struct elf_file *file, const struct identity *wanted)
{
	struct reader id = elf_file_build_id(file);
	if (is_build_id(&id) && is_build_id(&wanted->build_id))
		return reader_left(&id) == reader_left(&wanted->build_id) &&
		       !memcmp(id.at, wanted->build_id.at, reader_left(&id));
	return wanted->has_checksum && crc32_z(0, file->bytes, file->size) == wanted->checksum;
}

static bool has_dwarf(const struct elf_file *file)
{
	GElf_Shdr header;
	return elf_file_section(file, ".debug_info", &header) ||
	       elf_file_section(file, ".zdebug_info", &header);
}

/* Closes fd. A debug link can lead back to the stripped binary, which has the right id too. */
static struct elf_file *accept_file(int fd, const struct identity *wanted)
{
	GElf_Shdr header;
	struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd, "", NULL);
	close_fd(&fd);
	if (file && !((has_dwarf(file) || elf_file_section(file, ".debug_str", &header) ||
		       elf_file_section_of_type(file, SHT_SYMTAB, &header)) &&
		      has_identity(file, wanted)))
		g_clear_pointer(&file, elf_file_close);
	return file;
}

static char *build_id_path(struct reader id)
{
	GString *path = g_string_new(DEBUG_DIRECTORY "/.build-id/");
	g_string_append_printf(path, "%02x/", reader_u8(&id));
	while (reader_left(&id))
		g_string_append_printf(path, "%02x", reader_u8(&id));
	return g_string_free(g_string_append(path, ".debug"), FALSE);
}

static struct elf_file *try_path(struct binary *binary, bool in_own_root, const char *path,
				 const struct identity *wanted)
{
	struct file_access access = in_own_root ? file_access_invoking() : binary->access;
	struct elf_file *file = accept_file(file_access_open(access, path), wanted);
	if (file)
		binary->debug_files->origin =
			(struct origin){ in_own_root, binary_keep(binary, g_strdup(path)) };
	return file;
}

static struct elf_file *seek(struct binary *binary, GPtrArray *paths, const struct identity *wanted)
{
	bool in_own_root = binary->debug_files->origin.in_own_root;
	g_autofree char *id_path =
		is_build_id(&wanted->build_id) ? build_id_path(wanted->build_id) : NULL;
	struct elf_file *file = id_path ? try_path(binary, in_own_root, id_path, wanted) : NULL;
	for (guint i = 0; !file && i < paths->len; i++)
		file = try_path(binary, in_own_root, paths->pdata[i], wanted);
	if (!file && id_path)
		file = try_path(binary, true, id_path, wanted);
	if (!file && id_path)
		file = accept_file(download_debug_file(binary->path, wanted->build_id), wanted);
	return file;
}

static void follow_debug_link(struct binary *binary, GPtrArray *paths, struct identity *wanted)
{
	struct reader link = elf_file_read_named(binary->file, ".gnu_debuglink");
	const char *name = reader_string(&link);
	reader_bytes(&link, -(strlen(name) + 1) & 3);
	wanted->checksum = reader_u32(&link);
	wanted->has_checksum = !link.failed;
	if (link.failed || strchr(name, '/'))
		return;
	g_autofree char *directory = g_path_get_dirname(binary->path);
	g_ptr_array_add(paths, g_build_filename(directory, name, NULL));
	g_ptr_array_add(paths, g_build_filename(directory, ".debug", name, NULL));
	g_ptr_array_add(paths, g_build_filename(DEBUG_DIRECTORY, directory, name, NULL));
}

static struct debug_files *debug_files(struct binary *binary)
{
	if (!binary->debug_files) {
		binary->debug_files = g_new0(struct debug_files, 1);
		binary->debug_files->origin = (struct origin){ .path = binary->path };
	}
	return binary->debug_files;
}

struct elf_file *debug_file_separate(struct binary *binary)
{
	struct debug_files *files = debug_files(binary);
	if (files->sought_separate || has_dwarf(binary->file))
		return files->separate;
	files->sought_separate = true;
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	struct identity wanted = { elf_file_build_id(binary->file) };
	follow_debug_link(binary, paths, &wanted);
	files->separate = seek(binary, paths, &wanted);
	return files->separate;
}

struct elf_file *debug_file_shared(struct binary *binary, const struct elf_file *dwarf_file)
{
	struct debug_files *files = debug_files(binary);
	struct reader link = elf_file_read_named(dwarf_file, ".gnu_debugaltlink");
	const char *name = reader_string(&link);
	if (files->shared || link.failed)
		return files->shared;
	g_autofree char *directory = g_path_get_dirname(files->origin.path);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(paths, g_path_is_absolute(name) ? g_strdup(name)
							: g_build_filename(directory, name, NULL));
	files->shared = seek(binary, paths, &(struct identity){ link });
	return files->shared;
}

static bool unpack_xz(struct reader packed, int fd)
{
	lzma_stream stream = { .next_in = packed.at, .avail_in = reader_left(&packed) };
	lzma_ret result = lzma_stream_decoder(&stream, LARGEST_EMBEDDED, 0);
	while (result == LZMA_OK && stream.total_out < LARGEST_EMBEDDED) {
		uint8_t block[1 << 16];
		stream.next_out = block;
		stream.avail_out = sizeof(block);
		result = lzma_code(&stream, LZMA_FINISH);
		if (write(fd, block, sizeof(block) - stream.avail_out) < 0)
			result = LZMA_MEM_ERROR;
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

struct elf_file *debug_file_embedded(struct binary *binary)
{
	struct debug_files *files = debug_files(binary);
	struct reader packed = elf_file_read_named(binary->file, ".gnu_debugdata");
	if (files->sought_embedded || packed.failed)
		return files->embedded;
	files->sought_embedded = true;
	AUTO_CLOSE int fd = memfd_create("gnu_debugdata", MFD_CLOEXEC);
	if (fd >= 0 && unpack_xz(packed, fd))
		files->embedded = elf_file_open(fd, "", NULL);
	return files->embedded;
}

void debug_files_blank(const struct debug_files *files)
{
	elf_file_blank(files->separate);
	elf_file_blank(files->embedded);
	elf_file_blank(files->shared);
}

void debug_files_destroy(struct debug_files *files)
{
	elf_file_close(files->separate);
	elf_file_close(files->embedded);
	elf_file_close(files->shared);
	g_free(files);
}
