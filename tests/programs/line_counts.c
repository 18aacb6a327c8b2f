/* Lines of many shapes, whose executions gcov counts too. */
#include <stdio.h>

static volatile int sink;

__attribute__((noinline)) int mix(int one, int other)
{
	return one * 3 + other;
}

static inline __attribute__((always_inline)) void repeat(int rounds)
{
	for (int i = 0; i < rounds; i++)
		sink ^= 1;
}

// clang-format off
__attribute__((noinline)) int work(int n)
{
	int sum = 0;
	for (int i = 0; i < n; i++) {
		if (i % 3 == 0)
			sum += mix(i, sink);
		else if (i % 3 == 1 && sink >= 0)
			sink = i;
		else
			continue;
		switch (i % 6) {
		case 0:
			sum += sink;
			break;
		case 1:
			sum -= sink;
			__attribute__((fallthrough));
		case 2:
			sum ^= sink;
			break;
		case 3:
			sink = sum & 7;
			break;
		case 4:
			sum += mix(sink, 2);
			break;
		default:
			sink++;
		}
	}
	for (int i = 0; i < n; i++) sink += i;
	while (n > 0) {
		n -= 2;
		sum += n % 4 ? sink : mix(n, n);
	}
	do {
		sink = n++;
	} while (n < 3);
	repeat(n + sink);
	if (sum % 2)
		return mix(sum, 1) + 1;
	sink = 0;
	return sum;
}
// clang-format on

int main(void)
{
	for (int n = 0; n < 20; n++)
		printf("%d\n", work(n));
}
