/* The clock that events use, and scoped file descriptors. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

static inline uint64_t monotonic_now(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

#define AUTO_CLOSE __attribute__((cleanup(close_fd)))

struct fd_path {
	char text[32];
};

/* A path that leads to the very file that fd has open, whatever has become of its name. */
static inline struct fd_path fd_path(int fd)
{
	struct fd_path path;
	(void)snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
	return path;
}
