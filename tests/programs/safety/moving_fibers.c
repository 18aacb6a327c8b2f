// Fibers begin a call on one thread and end it on another. They switch by swapcontext, by
// longjmp, or by assembly that the import table does not give away.
// build: $CC -pthread $SRC -o prog
// build: $CC -pthread -U_FORTIFY_SOURCE -DBY_LONGJMP $SRC -o prog2
// build: $CC -pthread -DBY_HAND $SRC -o prog3
// trace: -f take_turn
// timed: take_turn 20
// method: take_turn exits
#include "safety.h"

#include <pthread.h>
#include <setjmp.h>
#include <ucontext.h>

static _Alignas(16) char stacks[2][65536];
static int current, done;
static void body(void);

#if defined BY_HAND && defined __x86_64__
typedef void *context;
void switch_to(context *from, context *to);
__asm__(".text\n.globl switch_to\n.type switch_to, @function\nswitch_to:\n"
	"push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
	"mov %rsp, (%rdi); mov (%rsi), %rsp\n"
	"pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n");

static void prepare(context *fiber, char *stack)
{
	void **top = (void **)(stack + sizeof stacks[0]);
	top[-2] = body;
	*fiber = top - 8;
}
#elif defined BY_LONGJMP
typedef struct {
	jmp_buf resume;
	ucontext_t start;
	int started;
} context;

APART void switch_to(context *from, context *to)
{
	from->started = 1;
	if (_setjmp(from->resume))
		return;
	if (to->started)
		_longjmp(to->resume, 1);
	setcontext(&to->start);
}

static void prepare(context *fiber, char *stack)
{
	getcontext(&fiber->start);
	fiber->start.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stacks[0] };
	makecontext(&fiber->start, body, 0);
}
#else
typedef ucontext_t context;
#define switch_to swapcontext

static void prepare(context *fiber, char *stack)
{
	getcontext(fiber);
	fiber->uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stacks[0] };
	makecontext(fiber, body, 0);
}
#endif

static context scheduler, fibers[2];

APART void take_turn(int fiber)
{
	switch_to(&fibers[fiber], &scheduler);
	done += 1 + nap();
}

static void body(void)
{
	int fiber = current;
	for (int i = 0; i < 10; i++)
		take_turn(fiber);
	switch_to(&fibers[fiber], &scheduler);
}

static void *run_both(void *unused)
{
	for (current = 0; current < 2; current++)
		switch_to(&scheduler, &fibers[current]);
	return unused;
}

int main(void)
{
	for (int fiber = 0; fiber < 2; fiber++)
		prepare(&fibers[fiber], stacks[fiber]);
	for (int round = 0; round < 11; round++) {
		pthread_t thread;
		pthread_create(&thread, NULL, run_both, NULL);
		pthread_join(thread, NULL);
	}
	printf("done %d\n", done);
}
