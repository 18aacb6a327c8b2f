/* Two equal pieces of work in a loop. The first follows a call that a test can probe. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEPT __attribute__((noinline, noclone, no_icf))

static volatile long sink;

#define WORK(name)                                                                                 \
	KEPT void name(void)                                                                       \
	{                                                                                          \
		unsigned long value = (unsigned long)sink;                                         \
		for (int i = 0; i < 600; i++)                                                      \
			__asm__ volatile("" : "+r"(value) : "r"(value *= value));                  \
		sink = (long)value;                                                                \
	}
WORK(first)
WORK(second)

KEPT void probed(void)
{
	sink++;
}

int main(int count, char **words)
{
	for (long rounds = strtol(words[1], NULL, 10); rounds--;) {
		probed();
		first();
		second();
	}
	return printf("%ld\n", (long)clock() * 1000) < 0;
}
