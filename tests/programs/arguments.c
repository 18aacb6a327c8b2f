/* Functions whose parameters take each of the calling convention's ways. */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define TRACED __attribute__((noinline))

enum color {
	RED = -1,
	GREEN,
	BLUE = 300
};
typedef const char *name_t;

struct pair {
	long first, second;
};

struct mixed {
	double weight;
	int count;
};

struct point {
	float x, y, z;
};

struct large {
	long words[5];
};

struct packet {
	struct {
		int8_t kind;
		bool urgent;
	} head;
	int16_t length;
	enum color color;
	unsigned flag : 1;
};

static volatile long sink;
static volatile int seven = 7;

TRACED int scalars(int8_t tiny, uint16_t small, int negative, uint64_t huge, bool flag, char letter)
{
	sink = tiny + small + negative + (long)huge + flag + letter;
	return -42;
}

TRACED enum color enums(enum color known, enum color unlisted)
{
	sink = known + unlisted;
	return BLUE;
}

TRACED const char *strings(name_t literal, char *odd, const char *null, const char *wild,
			   void *pointer)
{
	sink = (long)literal + (long)odd + (long)null + (long)wild + (long)pointer;
	return "done";
}

TRACED void long_string(const char *text)
{
	sink = (long)text;
}

TRACED double floats(double first, int second, float third, long double fourth, long fifth)
{
	sink = (long)(first + second + third + fourth + fifth);
	return first;
}

TRACED void structures(struct pair pair, int a, struct mixed mixed, int b, struct large large,
		       struct point point, int c, int d)
{
	sink = pair.first * pair.second + a + mixed.count + b + large.words[4] + (long)point.z + c +
	       d;
}

TRACED void nested(struct packet packet, struct pair pair, int after)
{
	sink = packet.length + packet.flag + pair.first * pair.second + after;
}

TRACED struct large large_result(int seed)
{
	return (struct large){ { seed, sink } };
}

TRACED long many(int a, int b, int c, int d, int e, struct pair pair, int f, int g, int h,
		 const char *last)
{
	sink = a + b + c + d + e + pair.first * pair.second + f + g + h + (long)last;
	return INT64_C(1) << 40;
}

/* An optimising compiler drops the first two parameters. */
static TRACED void reshaped(int unused, int constant, int real)
{
	sink = (long)constant * real;
}

/* clang's callers do not pass what goes unused. */
TRACED void wasteful(long unused, struct pair pair)
{
	sink = pair.second;
}

TRACED unsigned char tail_callee(int value)
{
	sink = value;
	return 200;
}

TRACED void tail_caller(int value)
{
	tail_callee(value + 1);
}

int main(void)
{
	char odd[] = "a\"b\n\033[2J\xff", text[300] = { 0 };
	struct pair pair = { seven, -seven };
	memset(text, 'x', sizeof(text) - 1);
	sink = scalars(-5, 65535, -100000, UINT64_MAX, true, 'q');
	sink = enums(RED, (enum color)17);
	sink = (long)strings("hello", odd, NULL, (char *)16, (void *)0xabc0);
	long_string(text);
	sink = (long)floats(1.5, 2, 3.5F, 4.5L, 5);
	structures(pair, 1, (struct mixed){ 0.5, 9 }, 2, large_result(77), (struct point){ 0 }, 3,
		   4);
	nested((struct packet){ { -3, true }, 1500, BLUE, 1 }, pair, 6);
	sink = many(1, 2, 3, 4, 5, pair, 6, 7, 8, "end");
	reshaped(1, 2, seven);
	wasteful(1234, pair);
	tail_caller(seven);
	return 0;
}
