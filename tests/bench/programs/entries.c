/* entries [THREADS], built with -DENTRY=NAME: calls a function that begins in a known way. */
#include "workload.h"

#include <pthread.h>

#define DEFINE(name, body)                                                                         \
	int name(int);                                                                             \
	__asm__(".text\n.p2align 4\n.globl " #name "\n.type " #name ", @function\n" #name ":\n"    \
		".cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ", . - " #name)
#define PUSH_POP                                                                                   \
	"push %rbx; .cfi_def_cfa_offset 16; mov %edi, %eax; pop %rbx; .cfi_def_cfa_offset 8;"

DEFINE(nop, "nop; mov %edi, %eax; ret");
DEFINE(push, PUSH_POP "ret");
DEFINE(endbr64_push, "endbr64;" PUSH_POP "ret");
DEFINE(mov_test_jcc, "mov %edi, %eax; test %eax, %eax; js 1f; inc %eax; 1: ret");
DEFINE(mov_only, "mov %edi, %eax; ret");

#ifndef ENTRY
#define ENTRY push
#endif
#define MOST_THREADS 1000

static long threads = 1;

static void *call(void *count)
{
	for (long i = 0; i < *(long *)count; i++)
		ENTRY(1);
	return NULL;
}

static void work(long count)
{
	pthread_t started[MOST_THREADS];
	long each = count / threads;
	for (long i = 0; i < threads; i++)
		pthread_create(&started[i], NULL, call, &each);
	for (long i = 0; i < threads; i++)
		pthread_join(started[i], NULL);
}

int main(int argc, char **argv)
{
	if (argc > 1)
		threads = strtol(argv[1], NULL, 10);
	return threads < 1 || threads > MOST_THREADS ? 2 : serve(work);
}
