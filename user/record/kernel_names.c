#include "record/kernel_names.h"

#include "binary/names.h"
#include "kernel_names.skel.h"
#include "record/programs.h"

#include <bpf/bpf.h>

static void load(struct kernel_names *names, struct recording *recording)
{
	g_autoptr(GError) error = NULL;
	names->tried = true;
	names->program = kernel_names_bpf__open();
	if (programs_load(recording->programs, names->program ? names->program->skeleton : NULL,
			  "naming kernel functions", &error))
		return;
	catalog_note(recording->catalog, 0, "%s", error->message);
	kernel_names_clear(names);
}

uint32_t kernel_names_function(struct kernel_names *names, struct recording *recording,
			       uint64_t address)
{
	if (!names->tried)
		load(names, recording);
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
	if (!names->program ||
	    bpf_prog_test_run_opts(bpf_program__fd(names->program->progs.name_address), &run))
		return 0;

	/* "name+0x12/0x80", then " [module]" if it is in one; a bare address if it has no name. */
	char *text = names->program->bss->name, *offset = strchr(text, '+');
	if (!offset)
		return 0;
	const char *module = strchr(offset, '[');
	*offset = '\0';
	g_autofree char *name = name_in_source(text);
	return catalog_add_function(
		recording->catalog,
		(struct function){ name, module ? module : "[kernel]", .kind = FUNCTION_KERNEL });
}

void kernel_names_clear(struct kernel_names *names)
{
	g_clear_pointer(&names->program, kernel_names_bpf__destroy);
}
