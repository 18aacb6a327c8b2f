// The switch of stacks is inline assembly, so each call goes on at a label that nothing jumps to.
// only: x86_64
// build: $CC -mno-red-zone $SRC -o prog
// trace: -f take_turn
// timed: take_turn 12
#include "safety.h"

#define STACK_WORDS 8192

static void *stacks[2][STACK_WORDS] __attribute__((aligned(16)));
static void *fibers[2], *scheduler;
static int current;

static inline __attribute__((always_inline)) void switch_stacks(void **from, void *to)
{
	__asm__ volatile("push %%rbp; lea 1f(%%rip), %%rax; push %%rax; mov %%rsp, (%0);"
			 "mov %1, %%rsp; pop %%rax; jmp *%%rax; 1: pop %%rbp"
			 : "+D"(from), "+S"(to)
			 :
			 : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13",
			   "r14", "r15", "memory");
}

APART void take_turn(int fiber)
{
	nap();
	switch_stacks(&fibers[fiber], scheduler);
}

static void run_fiber(void)
{
	int fiber = current;
	for (int i = 0; i < 6; i++)
		take_turn(fiber);
	switch_stacks(&fibers[fiber], scheduler);
}

int main(void)
{
	for (int i = 0; i < 2; i++) {
		stacks[i][STACK_WORDS - 2] = run_fiber;
		fibers[i] = &stacks[i][STACK_WORDS - 2];
	}
	for (int i = 0; i < 14; i++) {
		current = i % 2;
		switch_stacks(&scheduler, fibers[current]);
	}
	puts("done");
}
