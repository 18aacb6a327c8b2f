#include "binary/download.h"

#include "binary/private.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <signal.h>

bool download_has_servers(void)
{
	const char *servers = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
	return servers && *servers;
}

/* A recording blocks these signals, and reads them only once the download is over. */
static int is_interrupted(debuginfod_client *client, long done, long total)
{
	sigset_t pending;
	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}

/* The library is loaded only now, since it brings in curl and a TLS library. */
int download_debug_file(const char *path, struct reader build_id)
{
	void *library = download_has_servers() ? dlopen("libdebuginfod.so.1", RTLD_LAZY) : NULL;
	if (!library || is_interrupted(NULL, 0, 0))
		return -1;
	typeof(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
	typeof(debuginfod_set_progressfn) *watch = dlsym(library, "debuginfod_set_progressfn");
	typeof(debuginfod_find_debuginfo) *find = dlsym(library, "debuginfod_find_debuginfo");
	typeof(debuginfod_end) *end = dlsym(library, "debuginfod_end");
	debuginfod_client *client = begin && watch && find && end ? begin() : NULL;
	if (!client)
		return -1;
	say("asking debuginfod about %s", path);
	watch(client, is_interrupted);
	int fd = find(client, build_id.at, (int)reader_left(&build_id), NULL);
	end(client);
	return fd;
}

void download_ahead(struct binary *binary)
{
	debug_file_separate(binary);
}
