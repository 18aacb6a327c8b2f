/* A C program that, after a line of input, loads its first C++ library and uses it at once. */
#include <dlfcn.h>
#include <stdio.h>

__attribute__((noinline)) void callback(void (*action)(void))
{
	action();
	puts("not thrown");
}

int main(int argc, char **argv)
{
	puts("ready");
	fflush(stdout);
	getchar();
	int (*attempt)(void (*)(void (*)(void))) = dlsym(dlopen(argv[1], RTLD_NOW), "attempt");
	printf("caught %d\n", attempt(callback));
}
