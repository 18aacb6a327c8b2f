// Hand-written code: data among the instructions, entries that skip a neighbour's first line,
// and first instructions that the kernel would refuse or get wrong.
// build: gcc -O2 -g $SRC -o prog
// build: gcc -O2 -g -DEXITS $SRC -o prog2
// trace: -f 'asm_*'
// expect: asm_with_data calls 5
// expect: asm_with_table calls 5
// expect: asm_shared calls 5
// expect: asm_intruder calls 5
// expect: asm_falls_through calls 5
// expect: asm_locked calls 5
// expect: asm_exchange calls 5
// expect: asm_flags calls 5
// expect: asm_repeats calls 5
// expect: asm_vector calls 5
// only: x86_64
#include <signal.h>
#include <stdio.h>

#define FUNCTION(name, code)                                                                       \
	long name(long, void *);                                                                   \
	__asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" code           \
		"\n.size " #name ", .-" #name "\n")

FUNCTION(asm_with_data, "jmp 2f; 1: .byte 0xc3, 0x50, 0xc3, 0x90; 2: mov 1b(%rip), %eax; ret");
FUNCTION(asm_with_table, "and $1, %edi; lea 1f(%rip), %rdx; movslq (%rdx,%rdi,4), %rax;"
			 "add %rdx, %rax; jmp *%rax; 1: .long 2f-1b, 3f-1b; .byte 0xc3, 0xc3;"
			 "2: movzwl 8(%rdx), %eax; ret; 3: mov $3, %eax; ret");
FUNCTION(asm_intruder, "lea 100(%rdi), %rax; jmp .Lcommon");
FUNCTION(asm_shared, "mov %rdi, %rax; .Lcommon: test %rdi, %rdi; je 1f; inc %rax; 1: ret");
__asm__(".text\n.globl asm_falls_through\n.type asm_falls_through, @function\n"
	"asm_falls_through: inc %rdi\n.size asm_falls_through, .-asm_falls_through\n"
	".type neighbour, @function\nneighbour: mov %rdi, %rax; ret\n.size neighbour, .-neighbour");
long asm_falls_through(long, void *);
FUNCTION(asm_locked, "lock incq (%rsi); mov (%rsi), %rax; ret");
FUNCTION(asm_exchange, "mov %rdi, %r8; xor %eax, %eax; xchg %rax, %r8; ret");
FUNCTION(asm_flags, "pushf; pop %rax; and $0x100, %eax; ret");
FUNCTION(asm_repeats, "xchg %rsi, %rdi; mov $8, %ecx; xor %eax, %eax; rep stosb; ret");
/* The opcode of vpor is that of a short jump. */
FUNCTION(asm_vector, "vpor %xmm0, %xmm0, %xmm0; mov %rdi, %rax; ret");

int main(void)
{
#ifdef EXITS
	sigaltstack(NULL, NULL);
#endif
	long (*const functions[])(long, void *) = { asm_with_data, asm_with_table,    asm_shared,
						    asm_intruder,  asm_falls_through, asm_locked,
						    asm_exchange,  asm_flags,	      asm_repeats,
						    asm_vector };
	long memory = 0;
	for (long n = 0; n < 5; n++)
		for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
			printf("%ld\n", functions[i](n, &memory));
}
