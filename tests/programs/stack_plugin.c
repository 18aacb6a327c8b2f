/* Built with different values of INNER and FRAME, its code lies alike but unwinds differently. */
#ifndef INNER
#define INNER inner
#define FRAME 1
#endif

__attribute__((noinline)) void INNER(void (*work)(void))
{
	volatile char frame[FRAME];
	frame[0] = 0;
	work();
	frame[0]++;
}

void plugin_run(void (*work)(void))
{
	INNER(work);
	__asm__ volatile("");
}
