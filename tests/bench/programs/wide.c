/* wide CALLS: makes that many calls, spread evenly and at random over 4,096 functions, and ends. */
#include "workload.h"

#define FOUR(each, name) each(name##0) each(name##1) each(name##2) each(name##3)
#define SIXTEEN(each, n) FOUR(each, n##0) FOUR(each, n##1) FOUR(each, n##2) FOUR(each, n##3)
#define SIXTY_FOUR(each, n)                                                                        \
	SIXTEEN(each, n##0) SIXTEEN(each, n##1) SIXTEEN(each, n##2) SIXTEEN(each, n##3)
#define HUNDREDS(each, n)                                                                          \
	SIXTY_FOUR(each, n##0) SIXTY_FOUR(each, n##1) SIXTY_FOUR(each, n##2) SIXTY_FOUR(each, n##3)
#define THOUSAND(each, n)                                                                          \
	HUNDREDS(each, n##0) HUNDREDS(each, n##1) HUNDREDS(each, n##2) HUNDREDS(each, n##3)
#define ALL(each, n)                                                                               \
	THOUSAND(each, n##0) THOUSAND(each, n##1) THOUSAND(each, n##2) THOUSAND(each, n##3)

#define DEFINE(name)                                                                               \
	TRACED void name(void)                                                                     \
	{                                                                                          \
	}
#define LIST(name) name,

ALL(DEFINE, step_)

static void (*const steps[])(void) = { ALL(LIST, step_) };

int main(int argc, char **argv)
{
	for (long left = argc == 2 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
		steps[random() % (long)(sizeof steps / sizeof *steps)]();
	return 0;
}
