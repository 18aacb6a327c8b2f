/* Functions that a compiler clones, splits, inlines and aliases. Links with symbols_twin.c. */
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

void call_other_twin(int count);

static volatile int sink;

static inline __attribute__((always_inline)) void everywhere(int value)
{
	sink = value;
}

/* Inlined into main, and called through a pointer. */
static inline void sometimes(int value)
{
	sink += value;
}

static NOINLINE void twin(void)
{
	sink = 1;
}

static NOINLINE void cloned(int factor, int value)
{
	sink = factor * value;
}

NOINLINE void with_cold_part(int value)
{
	if (value == 1000) {
		sink = 2;
		abort();
	}
	everywhere(value);
}

NOINLINE void __internal_name(void)
{
	sink = 3;
}

void public_name(void) __attribute__((weak, alias("__internal_name")));

int main(void)
{
	void (*volatile pointer)(int) = sometimes;
	for (int i = 0; i < 3; i++) {
		twin();
		cloned(9, sink);
		with_cold_part(i);
		public_name();
		sometimes(i);
		pointer(i);
	}
	call_other_twin(5);
	return 0;
}
