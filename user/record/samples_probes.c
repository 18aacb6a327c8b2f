#include "record/samples_probes.h"

#include "binary/decode.h"

#if UNWIND_X86_64
static const uint8_t breakpoint[] = { 0xcc };
#else
static const uint8_t breakpoint[] = { 0xa0, 0x00, 0x20, 0xd4 }; /* brk #5 */
#endif

/* The kernel is handling a uprobe while one of these is on its stack. */
static const char *const entry_names[] = {
	"asm_exc_int3",		"asm_exc_debug",     "__x64_sys_uretprobe",  "__x64_sys_uprobe",
	"__ia32_sys_uretprobe", "__ia32_sys_uprobe", "uprobe_notify_resume", "el0_dbg",
};

struct probe_detector {
	const struct catalog *catalog;
	GHashTable *entries; /* interned names */
	struct decoder *decoder;
};

struct probe_detector *probe_detector_create(struct catalog *catalog)
{
	struct probe_detector *detector = g_new(struct probe_detector, 1);
	*detector =
		(struct probe_detector){ catalog, g_hash_table_new(NULL, NULL), decoder_create() };
	for (size_t i = 0; i < G_N_ELEMENTS(entry_names); i++)
		g_hash_table_add(detector->entries,
				 (void *)catalog_string(catalog, entry_names[i]));
	return detector;
}

void probe_detector_destroy(struct probe_detector *detector)
{
	g_hash_table_unref(detector->entries);
	decoder_destroy(detector->decoder);
	g_free(detector);
}

static bool kernel_is_in_probe(const struct probe_detector *detector, uint32_t stack, size_t depth)
{
	const struct catalog *catalog = detector->catalog;
	const char *name = NULL;
	for (; depth--; stack = catalog_stack(catalog, stack)->caller) {
		uint32_t location = catalog_stack(catalog, stack)->location;
		name = catalog_function(catalog, catalog_location(catalog, location)->function)
			       ->name;
		if (g_hash_table_contains(detector->entries, name))
			return true;
	}
	/* The kernel's unwinder may not get past a BPF program. A seccomp filter's has no name. */
	return g_str_has_prefix(name, "bpf_prog_") && strchr(name + strlen("bpf_prog_"), '_');
}

/* Loops begin at aligned addresses, where most samples have come by another way than the probe. */
static bool leads_only_to(const struct instruction *instruction, uint64_t address)
{
	return instruction_end(instruction) == address &&
	       (instruction->flow == FLOW_NEXT ||
		(instruction->flow == FLOW_BRANCH && address % 8));
}

/* A tick that comes while the kernel leaves a probe is taken at the program's next instruction. */
static bool follows_probe(struct probe_detector *detector, const struct image *image,
			  const struct stack_record *sample, uint64_t pc)
{
	const struct mapping *mapping = image_mapping_at(image, pc, sample->header.time);
	struct binary *binary =
		mapping && mapping->object ? object_binary(mapping->object, NULL) : NULL;
	uint64_t address;
	if (!binary || !binary_address_of(binary, pc - mapping->start + mapping->offset, &address))
		return false;
	const uint8_t *end = (const uint8_t *)sample->extra + sizeof sample->extra;
	for (size_t back = sizeof breakpoint; back < sizeof sample->extra;
	     back += sizeof breakpoint) {
		if (memcmp(end - back, breakpoint, sizeof breakpoint) != 0)
			continue;
		struct code code = { .address = address - back };
		code.bytes = binary_bytes(binary, code.address, &code.size);
		struct instruction probed;
		if (code.bytes && decode(detector->decoder, code, &probed) &&
		    leads_only_to(&probed, address) &&
		    memcmp(code.bytes, breakpoint, sizeof breakpoint) != 0)
			return true;
	}
	return false;
}

bool probe_detector_caught(struct probe_detector *detector, const struct image *image,
			   const struct stack_record *sample, size_t size, uint32_t stack)
{
	if (sample->in_probe)
		return true;
	if (sample->kernel_frames)
		return kernel_is_in_probe(detector, stack, sample->kernel_frames);
	return size > sizeof *sample &&
	       follows_probe(detector, image, sample, *(const uint64_t *)(sample + 1));
}
