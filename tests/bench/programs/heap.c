/* Allocates and frees count blocks, with a thousand live at a time. */
#include "workload.h"

#define LIVE 1000

static void work(long count)
{
	static void *blocks[LIVE];
	for (long i = 0; i < count; i++) {
		free(blocks[i % LIVE]);
		blocks[i % LIVE] = malloc(16 + i % 500);
		KEEP(blocks);
	}
}

int main(void)
{
	return serve(work);
}
