/* A library for puppet.c, which calls plugin_work() once as it is loaded. */
static volatile long total;

__attribute__((noinline)) long plugin_work(void)
{
	for (int i = 0; i < 20; i++)
		total += i;
	return 0;
}

__attribute__((constructor)) static void begin(void)
{
	total = plugin_work();
}
