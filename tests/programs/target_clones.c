/* The compiler makes a copy of tuned() for each kind of CPU, and an IFUNC that chooses one. */
static volatile int sink;

__attribute__((target_clones("avx2", "default"))) void tuned(int value)
{
	sink = value;
}

int main(void)
{
	for (int i = 0; i < 100; i++)
		tuned(i);
	return 0;
}
