#include "export/output.h"

#include "base/system.h"
#include "export/output_path.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#define BUFFER_SIZE ((size_t)256 * 1024)
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

struct output_file {
	struct output output; /* first, so that the two convert */
	char *path;
	struct output_place place;
	int fd;
	char *temporary; /* the file's name in place.folder while it has a provisional one */
	bool in_place;
	z_stream *gzip;
	uint64_t flushed;
	GError *error;
	char buffer[BUFFER_SIZE];
};

static struct output_file *file_of(const struct output *output)
{
	return (struct output_file *)output;
}

static void note_failure(struct output_file *file, int cause)
{
	const char *name = strcmp(file->path, "-") ? file->path : "standard output";
	const char *remedy = cause == ENOSPC || cause == EDQUOT ? "; free some, or write elsewhere"
			     : cause == EPIPE			? " (its reader has gone)"
								: "";
	if (!file->error)
		fail(&file->error, "cannot write %s: %s%s", name, g_strerror(cause), remedy);
}

static char *temporary_name(void)
{
	g_autofree char *unique = g_uuid_string_random();
	return g_strconcat(".btprof-", unique, NULL);
}

static bool create_file(struct output_file *file, GError **error)
{
	int folder = file->place.folder;
	mode_t mode = file->place.mode < 0 ? 0666 : 0600;
	file->fd = openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	if (file->fd < 0 && errno == EOPNOTSUPP) {
		/* NFS and FAT have no nameless files. */
		file->temporary = temporary_name();
		file->fd = openat(folder, file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC,
				  mode);
	}
	if (file->fd < 0)
		return fail_errno(error, "cannot write %s", file->path);
	if (file->place.mode >= 0)
		fchmod(file->fd, file->place.mode);
	return true;
}

static void put_in_place(struct output_file *file)
{
	if (file->in_place || file->error)
		return;
	int folder = file->place.folder;
	if (!file->temporary) {
		g_autofree char *nameless = g_strdup_printf("/proc/self/fd/%d", file->fd);
		file->temporary = temporary_name();
		if (linkat(AT_FDCWD, nameless, folder, file->temporary, AT_SYMLINK_FOLLOW)) {
			note_failure(file, errno);
			return;
		}
	}
	output_give_away(file->fd);
	if (renameat(folder, file->temporary, folder, file->place.name)) {
		note_failure(file, errno);
		return;
	}
	g_clear_pointer(&file->temporary, g_free);
	file->in_place = true;
}

struct output *output_from_fd(int fd, const char *name)
{
	struct output_file *file = g_new0(struct output_file, 1);
	file->output = (struct output){ file->buffer, file->buffer + BUFFER_SIZE };
	file->path = g_strdup(name);
	file->place = (struct output_place){ .stream = -1, .folder = -1 };
	file->fd = fd;
	file->in_place = true;
	return &file->output;
}

struct output *output_open(const char *path, bool gzip, GError **error)
{
	g_autoptr(Output) output = output_from_fd(-1, path);
	struct output_file *file = file_of(output);
	if (!output_place_open(path, &file->place, error))
		return NULL;
	file->fd = g_steal_fd(&file->place.stream);
	file->in_place = file->fd >= 0;
	if (!file->in_place && !create_file(file, error))
		return NULL;
	if (gzip) {
		file->gzip = g_new0(z_stream, 1);
		if (deflateInit2(file->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, 8,
				 Z_DEFAULT_STRATEGY) != Z_OK) {
			fail(error, "cannot compress %s: out of memory", path);
			return NULL;
		}
	}
	return g_steal_pointer(&output);
}

void output_destroy(struct output *output)
{
	struct output_file *file = file_of(output);
	if (!file)
		return;
	if (file->temporary)
		unlinkat(file->place.folder, file->temporary, 0);
	if (file->gzip)
		deflateEnd(file->gzip);
	close_fd(&file->fd);
	output_place_clear(&file->place);
	g_clear_error(&file->error);
	g_free(file->gzip);
	g_free(file->temporary);
	g_free(file->path);
	g_free(file);
}

static void write_all(struct output_file *file, const char *bytes, size_t size)
{
	while (size && !file->error) {
		ssize_t written = write(file->fd, bytes, size);
		if (written >= 0) {
			bytes += written;
			size -= written;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ file->fd, POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			note_failure(file, errno);
		}
	}
}

/* A closed pipe or a size limit must fail this output alone, not kill btprof with the others. */
static void write_unsignalled(struct output_file *file, const char *bytes, size_t size)
{
	sigset_t fatal, before;
	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &fatal, &before);
	write_all(file, bytes, size);
	if (file->error)
		sigtimedwait(&fatal, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void write_compressed(struct output_file *file, size_t size, int gzip_flush)
{
	char packed[64 * 1024];
	file->gzip->next_in = (Bytef *)file->buffer;
	file->gzip->avail_in = size;
	do {
		file->gzip->next_out = (Bytef *)packed;
		file->gzip->avail_out = sizeof packed;
		deflate(file->gzip, gzip_flush);
		write_unsignalled(file, packed, sizeof packed - file->gzip->avail_out);
	} while (!file->gzip->avail_out);
}

static void drain(struct output_file *file, int gzip_flush)
{
	size_t size = file->output.at - file->buffer;
	file->output.at = file->buffer;
	file->flushed += size;
	if (file->error)
		return;
	if (file->gzip)
		write_compressed(file, size, gzip_flush);
	else if (size)
		write_unsignalled(file, file->buffer, size);
}

void output_flush(struct output *output)
{
	drain(file_of(output), Z_NO_FLUSH);
}

void output_publish(struct output *output)
{
	drain(file_of(output), Z_SYNC_FLUSH);
	put_in_place(file_of(output));
}

bool output_commit(struct output *output, GError **error)
{
	struct output_file *file = file_of(output);
	drain(file, Z_FINISH);
	/* NFS reports a full disk only at a close, and that must come before the rename. */
	int copy = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	if (copy >= 0 && close(copy))
		note_failure(file, errno);
	put_in_place(file);
	close_fd(&file->fd);
	return !file->error || fail(error, "%s", file->error->message);
}

const GError *output_error(const struct output *output)
{
	return file_of(output)->error;
}

const char *output_name(const struct output *output)
{
	return file_of(output)->path;
}

bool output_is_stdout(const struct output *output)
{
	struct stat ours, standard;
	return fstat(file_of(output)->fd, &ours) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
	       ours.st_dev == standard.st_dev && ours.st_ino == standard.st_ino;
}

uint64_t output_size(const struct output *output)
{
	return file_of(output)->flushed + (output->at - file_of(output)->buffer);
}
