/* Built with -m32 -nostdlib: computes for a moment, and exits. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void _start(void)
{
	for (volatile int i = 0; i < 50000000; i++)
		;
	__asm__("mov $1, %eax; xor %ebx, %ebx; int $0x80");
}
