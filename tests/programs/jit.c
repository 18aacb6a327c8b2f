/*
 * Runs two loops that it has copied into anonymous memory, and names each in its perf map just
 * before it runs. With an argument, it only prints the map's first line and waits for a newline.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
/* dec %rdi; jnz back; ret */
static const unsigned char loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#else
/* subs x0, x0, #1; b.ne back; ret */
static const unsigned loop[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#endif

static void compile_and_run(char *code, const char *name, FILE *map)
{
	memcpy(code, loop, sizeof(loop));
	__builtin___clear_cache(code, code + sizeof(loop));
	if (fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(loop), name) < 0 ||
	    fflush(map))
		_exit(1);
	if (map == stdout)
		(void)getchar();
	((void (*)(long))code)(400000000);
}

int main(int argc, char **argv)
{
	char path[64];
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (argc > 1) {
		compile_and_run(code, "planted", stdout);
		return 0;
	}
	(void)snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "wx");
	if (!map)
		return 1;
	compile_and_run(code, "JS:first app.js:1", map);
	compile_and_run(code + 64, "JS:second app.js:9", map);
	return fclose(map);
}
