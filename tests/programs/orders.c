/* A little of everything that an export shows. With an argument, it serves a batch a line read. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define ORDERS 200

static volatile unsigned long sink;
static void *volatile forgotten;

KEPT void parse(void)
{
	for (int i = 0; i < 1000000; i++) /* the hot line */
		sink += i;
}

KEPT void nest(int depth)
{
	if (depth)
		nest(depth - 1);
	sink++;
}

KEPT void store(int order)
{
	forgotten = malloc(1000); /* the leak */
	if (order == 77)
		usleep(300000);
	sink++;
}

KEPT void handle(int order)
{
	parse(); /* the first call site */
	nest(4);
	store(order);
	nest(0);
	sink++;
}

int main(int argc, char **argv)
{
	if (argc == 1) {
		for (int order = 0; order < ORDERS; order++)
			handle(order);
		return 0;
	}
	while (getchar() != EOF) {
		for (int order = 0; order < 10; order++)
			handle(order);
		puts("done");
		fflush(stdout);
	}
	return 0;
}
