/* nested STEPS CHILDREN: each call of parent computes for STEPS steps, spread over its children. */
#include "workload.h"

static long steps, children;

TRACED uint64_t child(uint64_t value)
{
	for (long i = steps / children; i > 0; i--) {
		value = value * 6364136223846793005U + 1;
		KEEP(value);
	}
	return value;
}

TRACED uint64_t parent(uint64_t value)
{
	for (long i = 0; i < children; i++)
		value = child(value);
	return value;
}

static void work(long count)
{
	uint64_t value = 1;
	for (long i = 0; i < count; i++)
		value = parent(value);
	KEEP(value);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	steps = strtol(argv[1], NULL, 10);
	children = strtol(argv[2], NULL, 10);
	return serve(work);
}
