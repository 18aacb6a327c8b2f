/*
 * bystander spin|nap: computes or sleeps until its input closes.
 * bystander: for each number on its input, calls counted() that often and prints the total.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEPT __attribute__((noipa))

static struct pollfd input = { .events = POLLIN };

KEPT long counted(long total)
{
	return total + 1;
}

KEPT int spin(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
	return !poll(&input, 1, 0);
}

KEPT int nap(void)
{
	return !poll(&input, 1, 20);
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	puts("ready");
	if (argc > 1) {
		while (strcmp(argv[1], "spin") ? nap() : spin())
			;
		return 0;
	}
	long total = 0;
	for (char line[32]; fgets(line, sizeof line, stdin); printf("%ld\n", total))
		for (long i = strtol(line, NULL, 10); i > 0; i--)
			total = counted(total);
	return 0;
}
