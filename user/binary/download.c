#include "binary/download.h"

#include "base/system.h"
#include "binary/private.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <signal.h>

#define SIGNAL_CHECK_MICROSECONDS 50000

bool download_has_servers(void)
{
	const char *servers = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
	return servers && *servers;
}

/* A recording blocks these signals, and reads them only once the download is over. */
static bool is_interrupted(void)
{
	sigset_t pending;
	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}

/* Shared with a thread, since the library cannot be interrupted while a server says nothing. */
struct download {
	void *library;
	uint8_t *build_id;
	int build_id_size, fd;
	GAsyncQueue *done;
};

static void download_clear(void *data)
{
	struct download *download = data;
	close_fd(&download->fd);
	g_free(download->build_id);
	g_async_queue_unref(download->done);
}

static void *fetch(void *data)
{
	struct download *download = data;
	void *library = download->library;
	typeof(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
	typeof(debuginfod_find_debuginfo) *find = dlsym(library, "debuginfod_find_debuginfo");
	typeof(debuginfod_end) *end = dlsym(library, "debuginfod_end");
	debuginfod_client *client = begin && find && end ? begin() : NULL;
	if (client) {
		download->fd = find(client, download->build_id, download->build_id_size, NULL);
		end(client);
	}
	g_async_queue_push(download->done, download);
	g_atomic_rc_box_release_full(download, download_clear);
	return NULL;
}

/* The library is loaded only now, since it brings in curl and a TLS library. */
int download_debug_file(const char *path, struct reader build_id)
{
	void *library = download_has_servers() ? dlopen("libdebuginfod.so.1", RTLD_LAZY) : NULL;
	if (!library || is_interrupted())
		return -1;
	say("asking debuginfod about %s", path);
	size_t size = reader_left(&build_id);
	struct download *download = g_atomic_rc_box_new(struct download);
	*download = (struct download){ library, g_memdup2(build_id.at, size), (int)size, -1,
				       g_async_queue_new() };
	g_thread_unref(g_thread_new("btprof-download", fetch, g_atomic_rc_box_acquire(download)));
	bool done = false;
	while (!done && !is_interrupted())
		done = g_async_queue_timeout_pop(download->done, SIGNAL_CHECK_MICROSECONDS);
	int fd = done ? g_steal_fd(&download->fd) : -1;
	g_atomic_rc_box_release_full(download, download_clear);
	return fd;
}

void download_ahead(struct binary *binary)
{
	debug_file_separate(binary);
}
