// Allocates in the way that its argument names. Each way is a function with known totals.
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <new>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define WAY extern "C" __attribute__((noinline)) void

static const size_t piece = 1 << 16;
static volatile size_t too_much = SIZE_MAX / 4;

template <typename T> static inline __attribute__((always_inline)) T *kept(T *block)
{
	asm volatile("" : "+r"(block) : : "memory");
	return block;
}

static inline __attribute__((always_inline)) void done()
{
	asm volatile("" ::: "memory");
}

WAY c_family()
{
	void *block = nullptr;
	free(kept(malloc(1)));
	free(kept(calloc(5, 2)));
	free(kept(aligned_alloc(64, 128)));
	free(kept(memalign(256, 1000)));
	free(kept(valloc(10000)));
	if (!posix_memalign(&block, 64, 100000))
		free(kept(block));
	free(kept(malloc(50000000))); // so large that the allocator maps it
	done();
}

WAY resized()
{
	void *block = kept(realloc(kept<void>(nullptr), 10));
	block = kept(realloc(block, 200));
	block = kept(realloc(block, 3000000));
	block = kept(reallocarray(block, 4000000, 10));
	free(kept(realloc(block, 5)));
	done();
}

WAY failing()
{
	void *block = kept(malloc(77)), *unset = &block;
	if (kept(malloc(too_much)) || kept(realloc(block, too_much)) ||
	    !posix_memalign(&unset, 64, too_much))
		abort();
	done();
}

struct alignas(128) Wide {
	char bytes[1024];
};

WAY operators()
{
	delete kept(new long);
	delete[] kept(new char[90]);
	delete kept(new (std::nothrow) short);
	delete kept(new Wide);
	delete[] kept(new Wide[10]);
	done();
}

WAY after_throw()
{
	delete[] kept(new char[33]);
	done();
}

WAY throwing()
{
	try {
		kept(new char[too_much]);
		abort();
	} catch (const std::bad_alloc &) {
		after_throw();
	}
	if (kept(new (std::nothrow) char[too_much]))
		abort();
	after_throw();
	done();
}

static inline __attribute__((always_inline)) char *map(size_t size, int protection)
{
	return static_cast<char *>(
		mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

WAY mapped()
{
	char *block = map(10 * piece, PROT_READ | PROT_WRITE);
	munmap(block, piece);
	munmap(block + 4 * piece, 2 * piece);
	munmap(map(1000 * piece, PROT_NONE), 1000 * piece);
	done();
}

WAY remapped()
{
	void *block =
		mremap(map(piece, PROT_READ | PROT_WRITE), piece, 100 * piece, MREMAP_MAYMOVE);
	munmap(block, 100 * piece);
	done();
}

WAY leaky()
{
	for (int i = 0; i < 100; i++) {
		kept(malloc(1234)); // leaks 123400
		free(kept(malloc(5000)));
		kept(new char[567]); // leaks 56700
	}
	done();
}

static std::atomic<void *> passed;

// Each block is resized or freed by whichever thread finds it.
WAY shared()
{
	for (int i = 0; i < 10000; i++)
		free(kept(realloc(passed.exchange(kept(malloc(24))), 2000)));
	free(passed.exchange(nullptr));
	done();
}

WAY threads()
{
	std::thread all[4];
	for (auto &thread : all)
		thread = std::thread(shared);
	for (auto &thread : all)
		thread.join();
}

// Parent and child use the same addresses, and only the child frees the parent's block.
WAY forked()
{
	void *inherited = kept(malloc(300));
	pid_t child = fork();
	void *own = kept(malloc(4000));
	if (!child) {
		free(inherited);
		free(own);
		_exit(0);
	}
	waitpid(child, nullptr, 0);
}

WAY large()
{
	memset(kept(malloc(10000000)), 1, 100);
	done();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)();
	} ways[] = {
		{ "c_family", c_family },   { "resized", resized },   { "failing", failing },
		{ "operators", operators }, { "throwing", throwing }, { "mapped", mapped },
		{ "remapped", remapped },   { "leaky", leaky },	      { "threads", threads },
		{ "forked", forked },	    { "large", large },
	};
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "wait"))
			getchar();
		for (const auto &way : ways)
			if (!strcmp(argv[i], way.name))
				way.run();
	}
}
