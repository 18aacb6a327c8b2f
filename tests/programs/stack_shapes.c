/* Burns CPU time under one shape of stack: stack_shapes SHAPE [ARGUMENT...]. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))

static volatile long sink;
static long budget = 300; /* ms of CPU time for each spin */
static char **arguments;

static long cpu_milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define FOR_BUDGET(rounds)                                                                         \
	for (long end = cpu_milliseconds() + budget; cpu_milliseconds() < end;)                    \
		for (int round = 0; round < (rounds); round++)

KEPT void spin(void)
{
	FOR_BUDGET(200000)
	sink++;
}

static inline __attribute__((always_inline)) void inlined(void)
{
	spin();
	sink++;
}

KEPT void middle(void)
{
	inlined();
	sink++;
}

KEPT void plain(void)
{
	middle();
	sink++;
}

KEPT void realigned(void)
{
	volatile char aligned[64] __attribute__((aligned(64))), variable[sink % 2 + 1];
	aligned[0] = variable[0] = 0;
	middle();
	sink += aligned[0] + variable[0];
}

KEPT void handler(int number)
{
	spin();
	sink++;
}

KEPT void signalled(void)
{
	static char memory[1 << 16];
	sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof memory }, NULL);
	struct sigaction action = { .sa_handler = handler,
				    .sa_flags = *arguments ? SA_ONSTACK : 0 };
	sigaction(SIGUSR1, &action, NULL);
	(void)raise(SIGUSR1);
	sink++;
}

/* Its frame has pages that are never touched. */
KEPT void sparse(void)
{
	volatile char frame[100000];
	frame[0] = 0;
	middle();
	sink += frame[0];
}

/* Stops for a while at every instruction of a lazily bound call: stub, resolver and all. */
KEPT void stepped(void)
{
#ifdef __x86_64__
	(void)signal(SIGTRAP, handler);
	budget = 3;
	__asm__ volatile("pushf; orw $0x100, (%rsp); popf");
	sink += getppid();
	__asm__ volatile("pushf; .cfi_adjust_cfa_offset 8; andw $~0x100, (%rsp);"
			 "popf; .cfi_adjust_cfa_offset -8");
#endif
}

KEPT void vdso(void)
{
	struct timespec now;
	FOR_BUDGET(10000)
	clock_gettime(CLOCK_MONOTONIC, &now);
}

KEPT void plt(void)
{
	FOR_BUDGET(100000)
	sink += (long)strlen(*(char *volatile *)(arguments - 1));
}

KEPT void kernel(void)
{
	FOR_BUDGET(10)
	{
		char *memory = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
		munmap(memory, 1 << 20);
	}
}

KEPT void descend(long depth)
{
	if (depth)
		descend(depth - 1);
	else
		spin();
	sink++;
}

KEPT void deep(void)
{
	descend(strtol(*arguments, NULL, 10));
	sink++;
}

KEPT void *worker(void *unused)
{
	spin();
	return unused;
}

KEPT void thread(void)
{
	pthread_t id;
	pthread_create(&id, NULL, worker, NULL);
	pthread_join(id, NULL);
}

KEPT void fiber(void)
{
	static char memory[1 << 16];
	ucontext_t home, away;
	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = memory, .ss_size = sizeof memory };
	away.uc_link = &home;
	makecontext(&away, plain, 0);
	swapcontext(&home, &away);
}

/* Generates a function that calls its argument, with a frame pointer or with none to be found. */
KEPT void jit(void)
{
#ifdef __x86_64__
	static const unsigned char framed[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 },
				   bare[] = { 0x55, 0x48, 0x31, 0xed, 0xff, 0xd7, 0x5d, 0xc3 };
#else
	static const unsigned framed[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					   0xd65f03c0 },
			      bare[] = { 0xa9bf7bfd, 0xd280001d, 0xd63f0000, 0xa8c17bfd,
					 0xd65f03c0 };
#endif
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(code, *arguments ? bare : framed, sizeof framed);
	__builtin___clear_cache(code, code + sizeof framed);
	char path[64];
	(void)snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	(void)fprintf(map, "%lx %zx generated\n", (unsigned long)code, sizeof framed);
	(void)fclose(map);
	((void (*)(void (*)(void)))code)(spin);
	usleep(300000);
	unlink(path);
}

/* Each library is unloaded before the next, which then takes its address. */
KEPT void plugins(void)
{
	for (; *arguments; arguments++) {
		void *library = dlopen(*arguments, RTLD_NOW);
		((void (*)(void (*)(void)))dlsym(library, "plugin_run"))(spin);
		dlclose(library);
	}
}

KEPT void children(void)
{
	for (int i = 0; i < 40; i++) {
		if (!fork())
			execl("/proc/self/exe", "stack_shapes", "brief", NULL);
		wait(NULL);
	}
}

KEPT void brief(void)
{
	budget = 8;
	plain();
	sink++;
}

/* As many processes as asked for, each of which runs a little now and then. */
KEPT void crowd(void)
{
	budget = 3;
	for (long count = strtol(*arguments, NULL, 10); count--;) {
		if (fork())
			continue;
		for (int i = 0; i < 2; i++) {
			plain();
			sleep(1);
		}
		_exit(0);
	}
	while (wait(NULL) > 0)
		continue;
}

int main(int count, char **words)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {
		{ "plain", plain },	{ "realigned", realigned }, { "signalled", signalled },
		{ "sparse", sparse },	{ "stepped", stepped },	    { "vdso", vdso },
		{ "plt", plt },		{ "kernel", kernel },	    { "deep", deep },
		{ "thread", thread },	{ "fiber", fiber },	    { "jit", jit },
		{ "plugins", plugins }, { "children", children },   { "brief", brief },
		{ "crowd", crowd },
	};
	arguments = words + 2;
	for (size_t i = 0; count > 1 && i < sizeof shapes / sizeof *shapes; i++)
		if (!strcmp(words[1], shapes[i].name))
			shapes[i].run();
	return 0;
}
