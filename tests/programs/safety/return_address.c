// Functions that look at a return address, their own or a caller's, and that return twice.
// build: $CC -fno-omit-frame-pointer -Wno-frame-address $SRC -o prog
// trace: -f own,jumps_there,grandparent,next_symbol,libc:dlsym,libc:vfork,libc:_setjmp,plain
// expect: own calls 2
// expect: jumps_there calls 1
// expect: grandparent calls 1
// expect: next_symbol calls 1
// expect: dlsym calls 1
// expect: vfork calls 1
// method: own exits, grandparent exits, plain uretprobe
#define _GNU_SOURCE
#include "safety.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <sys/wait.h>

APART int is_known(void *address)
{
	Dl_info found;
	return dladdr(address, &found);
}

APART int own(void)
{
	return is_known(__builtin_return_address(0));
}

APART int jumps_there(void)
{
	return own();
}

APART int grandchild(void)
{
	// As __builtin_return_address(1), which is always 0 on arm64.
	return is_known(((void ***)__builtin_frame_address(0))[0][1]) + 1;
}

APART int grandparent(void)
{
	return grandchild() + 1;
}

APART void *next_symbol(const char *name)
{
	return dlsym(RTLD_NEXT, name);
}

APART int plain(int n)
{
	return 3 * n;
}

int main(void)
{
	static jmp_buf again;
	printf("%d %d %d\n", own(), jumps_there(), grandparent());
	printf("%d %d\n", next_symbol("puts") != NULL, plain(1));
	if (!setjmp(again))
		longjmp(again, 1);
	if (!vfork()) // NOLINT(clang-analyzer-security.insecureAPI.vfork)
		_exit(0);
	printf("%d\n", wait(NULL) > 0);
}
