/* A static function with the name of one in symbols.c. */
static volatile int sink;

static __attribute__((noinline)) void twin(void)
{
	sink = -1;
}

void call_other_twin(int count)
{
	while (count--)
		twin();
}
