// Every way out of a function. Each call sleeps 1 ms on its way, so a call that is ended too soon
// is too short, and one whose end is missed gets a note.
// build: $CC $SRC -o prog
// build: $CC -fstack-protector-all -fno-plt -no-pie -fno-pie -DEXITS $SRC -o prog2
// build: $CC -DEXITS $SRC -o prog3
// trace: -f 'by_*'
// timed: by_returns 12, by_table 12, by_two_tables 12, by_cold_part 12, by_tail_call 12
// timed: by_plt_call 12, by_choice 12, by_long_array 12, by_labels 12
// timed: by_ping 24, by_pong 12, by_aligned_frame 12
// expect: by_loop calls 12
// expect: by_pointer calls 12
#include "safety.h"

#include <signal.h>
#include <string.h>

static volatile int sink;

APART int by_returns(int n)
{
	nap();
	if (n % 3 == 0)
		return sink;
	if (n % 3 == 1)
		return printf("%d\n", n);
	sink = n;
	return -1;
}

APART int by_table(int n)
{
	switch (n % 8) {
	case 0:
		return nap() + 3;
	case 1:
		sink = 5;
		return nap();
	case 2:
		nap();
		return sink * 7;
	case 3:
		sink += n;
		__attribute__((fallthrough));
	case 4:
		return usleep(1000);
	case 5:
		return nap() ^ n;
	case 6:
		return nap() - sink;
	default:
		return nap() | 64;
	}
}

/* With shrink-wrapping, the two switches have different frames. */
APART int by_two_tables(int n)
{
	switch (n % 6) {
	case 0:
		sink = 1;
		return nap();
	case 1:
		sink += 2;
		return nap();
	case 2:
		sink ^= 3;
		return usleep(1000);
	case 3:
		sink |= 4;
		return usleep(1001);
	case 4:
		break;
	default:
		sink--;
		return nap();
	}
	switch (nap() + n / 2) {
	case 1:
		return n + sink;
	case 2:
		return n * sink;
	case 3:
		return n - sink;
	case 4:
		return n ^ sink;
	case 5:
		return n & sink;
	default:
		return n;
	}
}

__attribute__((cold)) APART int rarely(int n)
{
	return nap() + n;
}

APART int by_cold_part(int n)
{
	if (n % 4 == 0) {
		sink = rarely(n);
		return rarely(sink) + 1;
	}
	return nap() + 2;
}

APART int helper(int n)
{
	return nap() + n;
}

APART int by_tail_call(int n)
{
	return helper(n + 1);
}

APART int by_plt_call(int n)
{
	return usleep(1000 + n);
}

APART int by_choice(int n)
{
	return n & 1 ? helper(n) : rarely(n);
}

APART int by_long_array(int n)
{
	for (int round = 1; round < 3; round++) {
		char bytes[round * (n + 1)];
		memset(bytes, 0, sizeof bytes);
		sink = helper(bytes[n]) + (int)write(1, bytes, 0);
	}
	return sink;
}

APART int by_aligned_frame(int n)
{
	_Alignas(64) char bytes[128] = { (char)n };
	return nap() + (int)write(1, bytes, 0);
}

APART int by_labels(int n)
{
	static const void *const labels[] = { &&first, &&second, &&third };
	goto *labels[n % 3];
first:
	sink = 1;
	return nap();
second:
	sink += 2;
	return helper(n);
third:
	sink -= 3;
	return usleep(1000);
}

int by_ping(int n);

APART int by_pong(int n)
{
	return by_ping(n);
}

APART int by_ping(int n)
{
	return n ? by_pong(n - 1) : nap();
}

APART void by_loop(volatile int *left)
{
	while (--*left > 0)
		;
}

APART int by_pointer(int (*function)(int), int n)
{
	return function(n);
}

int main(int argc, char **argv)
{
#ifdef EXITS
	sigaltstack(NULL, NULL);
#endif
	long sum = 0;
	for (int n = 0; n < 12; n++) {
		volatile int left = n + 1;
		by_loop(&left);
		sum += by_returns(n);
		sum += by_table(n);
		sum += by_two_tables(n);
		sum += by_cold_part(n);
		sum += by_tail_call(n);
		sum += by_plt_call(n);
		sum += by_choice(n);
		sum += by_long_array(n);
		sum += by_aligned_frame(n);
		sum += by_labels(n);
		sum += by_ping(1);
		sum += by_pointer(helper, n);
	}
	printf("%ld\n", sum);
}
