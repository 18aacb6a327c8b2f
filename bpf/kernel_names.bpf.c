/* Asks the kernel for the name of one of its addresses: far cheaper than reading kallsyms. */
#include "common.h"

char name[512];

SEC("raw_tp")
int name_address(__u64 *address)
{
	static const char format[] = "%pS";
	__u64 argument = *address;
	bpf_snprintf(name, sizeof(name), format, &argument, sizeof(argument));
	return 0;
}
