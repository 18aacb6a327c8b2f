/* Code in which any breakpoint would change what the program does. */
#include "base/reader.h"
#include "binary/sorted.h"
#include "plan/module.h"

struct untouchable {
	struct code_range range;
	const char *reason;
};

static void forbid(struct module *module, uint64_t address, uint64_t size, const char *reason)
{
	struct untouchable untouchable = { { address, size }, reason };
	g_array_append_val(module->untouchable, untouchable);
}

static void find_untouchable(struct module *module)
{
	module->untouchable = g_array_new(false, false, sizeof(struct untouchable));
	struct section section;
	if (binary_section(module->binary, "__rseq_cs", &section)) {
		struct reader reader = reader_of(section.bytes, section.size, section.address);
		struct {
			uint64_t version_and_flags, start, size, abort;
		} sequence;
		while (reader_copy(&reader, &sequence, sizeof sequence))
			forbid(module, sequence.start, sequence.size, "is a restartable sequence");
	}
	const struct symbol *test = module_symbol(module, "BORINGSSL_integrity_test");
	uint64_t start, end;
	if (test && binary_lookup(module->binary, "BORINGSSL_bcm_text_start", &start, NULL) &&
	    binary_lookup(module->binary, "BORINGSSL_bcm_text_end", &end, NULL))
		forbid(module, start, end - start, "is checksummed by the program");
	sorted_sort(module->untouchable, offsetof(struct untouchable, range.address));
}

const char *module_untouchable(struct module *module, uint64_t address)
{
	if (!module->untouchable)
		find_untouchable(module);
	const struct untouchable *found = sorted_range_at(module->untouchable, address);
	return found ? found->reason : NULL;
}
