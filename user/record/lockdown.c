#include "record/lockdown.h"

#include "base/system.h"

#include <bpf/bpf.h>
#include <glib.h>

static bool may_call(enum bpf_func_id reader)
{
	/* reader(the stack, 0 bytes, NULL) */
	const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X,
		  .dst_reg = BPF_REG_1,
		  .src_reg = BPF_REG_10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = reader },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", code,
					       G_N_ELEMENTS(code), NULL);
	return program >= 0;
}

bool lockdown_forbids_tracing(void)
{
	return may_call(BPF_FUNC_probe_read_user) && !may_call(BPF_FUNC_probe_read_kernel);
}
