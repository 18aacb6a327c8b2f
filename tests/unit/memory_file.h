#pragma once

#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A file with these contents and no name. The caller closes it. */
static inline int memory_file(const void *bytes, size_t size)
{
	int fd = memfd_create("test", MFD_CLOEXEC);
	ssize_t written = pwrite(fd, bytes, size, 0);
	g_assert(written == (ssize_t)size);
	return fd;
}
