/*
 * Does as it is told, by its arguments or else by lines of input, and answers each order with a
 * line. work() is the function to trace.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CODE_BYTES 48

static volatile long total;
static unsigned char first_code[CODE_BYTES];
static pthread_barrier_t gate;
static pthread_t *parked;
static long parked_count;

__attribute__((noinline)) void work(void)
{
	for (int i = 0; i < 20; i++)
		total += i;
}

static long call(long count)
{
	for (long i = 0; i < count; i++)
		work();
	return 0;
}

__attribute__((noinline)) long spin(long milliseconds)
{
	clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
	while (clock() < end)
		for (int i = 0; i < 100000; i++)
			total += i;
	return 0;
}

/* Keeps only the last of its blocks. */
__attribute__((noinline)) long allocate(long count)
{
	static void *volatile block;
	for (long i = 0; i < count; i++) {
		free(block);
		block = calloc(10, 10);
		block = realloc(block, 1000000);
	}
	return !block;
}

static long reap(pid_t child)
{
	int status = -1;
	waitpid(child, &status, 0);
	return status;
}

/* Starts children one after another; each calls work() once, at once. */
static long storm(long count)
{
	long failures = 0;
	for (long i = 0; i < count; i++) {
		pid_t child = fork();
		if (!child)
			_exit((int)call(1));
		failures += reap(child) != 0;
	}
	return failures;
}

static void *call_after_gate(void *unused)
{
	pthread_barrier_wait(&gate);
	work();
	return NULL;
}

static long park(long count)
{
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	pthread_barrier_init(&gate, NULL, count + 1);
	parked = calloc(count, sizeof(pthread_t));
	for (parked_count = 0; parked_count < count; parked_count++)
		if (pthread_create(&parked[parked_count], &small, call_after_gate, NULL))
			return -1;
	return 0;
}

static long unpark(long unused)
{
	pthread_barrier_wait(&gate);
	while (parked_count)
		pthread_join(parked[--parked_count], NULL);
	free(parked);
	return 0;
}

/* Whether work() holds a breakpoint. */
static long probed(long unused)
{
	return memcmp(first_code, (const void *)work, CODE_BYTES) != 0;
}

/* Waits while a child ends, whose SIGCHLD is ignored. Gives the wait's errno. */
static long wait_through_signal(long unused)
{
	pid_t child = fork();
	if (!child)
		_exit(usleep(50000));
	struct epoll_event event;
	long cause = epoll_wait(epoll_create1(0), &event, 1, 300) < 0 ? errno : 0;
	reap(child);
	return cause;
}

static long serve(void);

static void *serve_alone(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	puts("0");
	exit((int)serve());
}

static long leave_main_thread(long unused)
{
	pthread_t heir;
	pthread_create(&heir, NULL, serve_alone, (void *)pthread_self());
	pthread_exit(NULL);
}

/* The child takes the orders until "exit", and then the parent does again. */
static long hand_to_child(long unused)
{
	pid_t child = fork();
	return child ? reap(child) : prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static long end(long status)
{
	exit((int)status);
}

static long own_pid(long unused)
{
	return getpid();
}

static void *become(void *path)
{
	execl(path, path, (char *)NULL);
	abort();
}

static long obey(const char *order)
{
	static const struct {
		const char *name;
		long (*run)(long);
	} orders[] = {
		{ "call", call },
		{ "spin", spin },
		{ "allocate", allocate },
		{ "storm", storm },
		{ "park", park },
		{ "unpark", unpark },
		{ "probed", probed },
		{ "wait", wait_through_signal },
		{ "leave", leave_main_thread },
		{ "fork", hand_to_child },
		{ "exit", end },
		{ "pid", own_pid },
	};
	static void *library;
	char name[16] = "", word[4096] = "";
	if (sscanf(order, "%15s %4095s", name, word) < 1)
		return -1;
	for (size_t i = 0; i < sizeof orders / sizeof *orders; i++)
		if (!strcmp(name, orders[i].name))
			return orders[i].run(strtol(word, NULL, 10));
	pthread_t thread;
	if (!strcmp(name, "exec"))
		become(word);
	if (!strcmp(name, "thread-exec") && !pthread_create(&thread, NULL, become, word))
		pause();
	if (!strcmp(name, "load"))
		return !(library = dlopen(word, RTLD_NOW));
	if (!strcmp(name, "unload") && library)
		return dlclose(library);
	long (*function)(void) = library ? (long (*)(void))dlsym(library, word) : NULL;
	return !strcmp(name, "use") && function ? function() : -1;
}

static long serve(void)
{
	for (char line[4200]; fgets(line, sizeof line, stdin);)
		printf("%ld\n", obey(line));
	return 0;
}

int main(int argc, char **argv)
{
	memcpy(first_code, (const void *)work, CODE_BYTES);
	if (setvbuf(stdin, NULL, _IONBF, 0) || setvbuf(stdout, NULL, _IOLBF, 0))
		return 1;
	for (int i = 1; i < argc; i++)
		printf("%ld\n", obey(argv[i]));
	if (argc > 1)
		return 0;
	puts("0");
	return (int)serve();
}
