/* work() spends 70%, 20% and 10% of its time on three lines. Arguments: rounds, and their size. */
#include <stdlib.h>

static inline __attribute__((always_inline)) void spin_inline(long turns)
{
	unsigned long value = turns;
	for (long i = 0; i < turns; i++) {
		value = value * value + 1;
		__asm__ volatile("" : "+r"(value));
	}
}

__attribute__((noipa)) void spin(long turns)
{
	spin_inline(turns);
}

__attribute__((noipa)) void work(long size)
{
	spin(70 * size);
	spin_inline(20 * size);
	spin_inline(10 * size);
}

int main(int argc, char **argv)
{
	long rounds = strtol(argv[1], NULL, 10), size = strtol(argv[2], NULL, 10);
	for (long round = 0; round < rounds; round++)
		work(size);
}
