#include "capture/chunks.h"

#include <stdio.h>
#include <sys/stat.h>
#include <zstd.h>

struct chunks {
	FILE *file;
	uint64_t file_size, position;
	ZSTD_DCtx *decompressor;
	GByteArray *packed, *unpacked;
};

static size_t read_bytes(struct chunks *chunks, void *bytes, size_t size)
{
	size_t got = fread(bytes, 1, size, chunks->file);
	chunks->position += got;
	return got;
}

static bool read_header(struct chunks *chunks, const char *path, GError **error)
{
	char magic[CAPTURE_MAGIC_SIZE] = { 0 };
	uint32_t version;
	size_t size = read_bytes(chunks, magic, sizeof(magic));
	if (ferror(chunks->file))
		return fail_errno(error, "cannot read %s", path);
	if (!size)
		return fail(error, "%s is empty", path);
	if (memcmp(magic, CAPTURE_MAGIC, size) != 0)
		return fail(error, "%s is not a btprof capture: record one with -o NAME.btprof",
			    path);
	if (read_bytes(chunks, &version, sizeof(version)) != sizeof(version))
		return fail(error, "%s is cut short before its first event", path);
	if (version != CAPTURE_VERSION)
		return fail(error,
			    "%s is a version %u capture, and this btprof reads version %u: use a "
			    "newer btprof",
			    path, version, CAPTURE_VERSION);
	return true;
}

struct chunks *chunks_open(const char *path, GError **error)
{
	FILE *file = strcmp(path, "-") ? fopen(path, "rbe") : stdin;
	if (!file) {
		fail_errno(error, "cannot open %s", path);
		return NULL;
	}
	struct stat status;
	struct chunks *chunks = g_new(struct chunks, 1);
	*chunks = (struct chunks){
		.file_size = fstat(fileno(file), &status) ? 0 : (uint64_t)status.st_size,
		.file = file,
		.decompressor = ZSTD_createDCtx(),
		.packed = g_byte_array_new(),
		.unpacked = g_byte_array_new(),
	};
	if (!read_header(chunks, path, error))
		g_clear_pointer(&chunks, chunks_close);
	return chunks;
}

void chunks_close(struct chunks *chunks)
{
	if (!chunks)
		return;
	if (chunks->file != stdin)
		(void)fclose(chunks->file);
	ZSTD_freeDCtx(chunks->decompressor);
	g_byte_array_unref(chunks->packed);
	g_byte_array_unref(chunks->unpacked);
	g_free(chunks);
}

static bool unpack(struct chunks *chunks, struct reader parts[PARTS])
{
	const GByteArray *packed = chunks->packed;
	uint64_t size = ZSTD_getFrameContentSize(packed->data, packed->len);
	if (size > LARGEST_CHUNK)
		return false;
	uint8_t *bytes = g_byte_array_set_size(chunks->unpacked, (guint)size)->data;
	if (ZSTD_decompressDCtx(chunks->decompressor, bytes, size, packed->data, packed->len) !=
	    size)
		return false;
	struct reader rest = reader_of(bytes, size, 0);
	struct reader sizes = reader_take(&rest, PARTS * sizeof(uint32_t));
	for (int i = 0; i < PARTS; i++)
		parts[i] = reader_take(&rest, reader_u32(&sizes));
	return !rest.failed && !reader_left(&rest);
}

enum chunk_result chunks_next(struct chunks *chunks, struct reader parts[PARTS])
{
	uint32_t size;
	size_t got = read_bytes(chunks, &size, sizeof(size));
	if (got != sizeof(size))
		return got ? CHUNK_CUT : CHUNK_NONE;
	if (!size || size > LARGEST_CHUNK)
		return CHUNK_DAMAGED;
	if (read_bytes(chunks, g_byte_array_set_size(chunks->packed, size)->data, size) != size)
		return CHUNK_CUT;
	return unpack(chunks, parts) ? CHUNK_READ : CHUNK_DAMAGED;
}

uint64_t chunks_position(const struct chunks *chunks)
{
	return chunks->position;
}

uint64_t chunks_file_size(const struct chunks *chunks)
{
	return chunks->file_size;
}
