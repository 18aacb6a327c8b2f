#pragma once

#include <stdio.h>
#include <unistd.h>

/* Keeps a function a function, and its callers ignorant of it. */
#ifdef __clang__
#define APART __attribute__((noinline, weak))
#else
#define APART __attribute__((noipa))
#endif

APART int nap(void)
{
	return usleep(1000) != 0;
}
