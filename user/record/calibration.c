#include "record/calibration.h"

#include "base/order.h"
#include "base/system.h"
#include "call_records.h"
#include "record/probes.h"
#include "record/rings.h"

#include <link.h>
#include <stdlib.h>

#define ROUNDS 127
/* No probe has this id, so nothing is recorded along with a hit. */
#define NO_PROBE 0

#if defined __x86_64__
#define EMULATED_BODY "push %rbx; pop %rbx; ret"
#define STEPPED_BODY "mov %rdi, %rax; ret"
#else
#define EMULATED_BODY "b 1f; 1: ret"
#define STEPPED_BODY "mov x0, x1; ret"
#endif

#define EMPTY_FUNCTION(name, body)                                                                 \
	__asm__(".pushsection .text; .balign 16; " #name ": " body "; .popsection");               \
	__attribute__((visibility("hidden"))) void name(void)

EMPTY_FUNCTION(calibration_unprobed, EMULATED_BODY);
EMPTY_FUNCTION(calibration_emulated, EMULATED_BODY);
EMPTY_FUNCTION(calibration_stepped, STEPPED_BODY);
EMPTY_FUNCTION(calibration_returning, EMULATED_BODY);
EMPTY_FUNCTION(calibration_stepped_returning, STEPPED_BODY);
EMPTY_FUNCTION(calibration_quiet, EMULATED_BODY);

/* Medians, in ns from the moment before a call. */
struct timing {
	int64_t end;
	int64_t stamps[2]; /* the timestamps of its records */
};

static int to_file_offset(struct dl_phdr_info *executable, size_t size, void *data)
{
	uint64_t *address = data;
	for (int i = 0; i < executable->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &executable->dlpi_phdr[i];
		uint64_t inside = *address - executable->dlpi_addr - segment->p_vaddr;
		if (segment->p_type == PT_LOAD && inside < segment->p_filesz) {
			*address = segment->p_offset + inside;
			break;
		}
	}
	return 1;
}

static struct probe_set *probe_own(struct recording *recording, const struct bpf_program *program,
				   bool is_return, uint64_t payload, void (*const *functions)(void),
				   size_t count, GError **error)
{
	uint64_t offsets[4], payloads[4];
	for (size_t i = 0; i < count; i++) {
		offsets[i] = (uintptr_t)functions[i];
		dl_iterate_phdr(to_file_offset, &offsets[i]);
		payloads[i] = payload;
	}
	struct probe_request request = { program, .is_return = is_return, .count = count,
					 .offsets = offsets, .payloads = payloads };
	return probes_attach_self(recording->probes, &request, error);
}

static int compare_times(const void *one, const void *other)
{
	return ORDER(*(const int64_t *)one, *(const int64_t *)other);
}

static int64_t median(int64_t *times)
{
	qsort(times, ROUNDS, sizeof *times, compare_times);
	return times[ROUNDS / 2];
}

static size_t read_timestamps(struct rings *rings, uint64_t *times, size_t capacity)
{
	size_t count = 0;
	rings_flush(rings);
	for (struct record_batch *batch; (batch = rings_take(rings)); batch_destroy(batch)) {
		const struct record *record;
		for (size_t size; (record = batch_next(batch, 0, &size)) && count < capacity;)
			times[count++] = record->time;
	}
	return count;
}

static bool measure(struct rings *rings, void (*function)(void), size_t records,
		    struct timing *timing)
{
	uint64_t starts[ROUNDS + 1], stamps[2 * ROUNDS];
	for (size_t round = 0; round < ROUNDS; round++) {
		starts[round] = monotonic_now();
		function();
	}
	starts[ROUNDS] = monotonic_now();
	if (records && read_timestamps(rings, stamps, G_N_ELEMENTS(stamps)) != records * ROUNDS)
		return false;

	int64_t times[ROUNDS];
	for (size_t round = 0; round < ROUNDS; round++)
		times[round] = (int64_t)(starts[round + 1] - starts[round]);
	timing->end = median(times);
	for (size_t record = 0; record < records; record++) {
		for (size_t round = 0; round < ROUNDS; round++)
			times[round] = (int64_t)(stamps[round * records + record] - starts[round]);
		timing->stamps[record] = median(times);
	}
	return true;
}

/* What a uretprobe adds to an entry probe that costs trap, before of it ahead of its timestamp. */
static struct return_cost return_cost(const struct timing *timing, int64_t bare, int64_t trap,
				      int64_t before)
{
	int64_t between = timing->stamps[1] - timing->stamps[0];
	return (struct return_cost){ MAX(between - (trap - before), 0),
				     MAX(timing->end - bare - between - before, 0) };
}

static bool measure_costs(struct rings *rings, struct probe_costs *costs)
{
	struct timing bare, emulated, stepped, returning, stepped_returning;
	if (!measure(rings, calibration_unprobed, 0, &bare) ||
	    !measure(rings, calibration_stepped, 1, &stepped) ||
	    !measure(rings, calibration_stepped_returning, 2, &stepped_returning) ||
	    !measure(rings, calibration_returning, 2, &returning) ||
	    !measure(rings, calibration_emulated, 1, &emulated))
		return false;
	int64_t plain = MAX(emulated.end - bare.end, 0);
	int64_t before = CLAMP(emulated.stamps[0] - bare.end, 0, plain);
	int64_t step = MAX(stepped.end - bare.end, plain);
	*costs = (struct probe_costs){
		.emulated = plain,
		.stepped = step,
		.uretprobe = MAX(returning.end - emulated.end, 0),
		.before = before,
		.emulated_return = return_cost(&returning, bare.end, plain, before),
		.stepped_return = return_cost(&stepped_returning, bare.end, step, before),
	};
	return true;
}

bool calibrate(struct recording *recording, const struct bpf_program *program, GError **error)
{
	void (*const functions[])(void) = { calibration_returning, calibration_stepped_returning,
					    calibration_emulated, calibration_stepped };
	struct probe_set *entries = probe_own(recording, program, false, NO_PROBE | CALL_IS_ENTRY,
					      functions, G_N_ELEMENTS(functions), error);
	struct probe_set *returns =
		entries ? probe_own(recording, program, true, NO_PROBE | CALL_IS_RETURN, functions,
				    2, error)
			: NULL;
	if (!returns)
		return false;
	struct shared_state *state = programs_state(recording->programs);
	state->live = true;
	bool measured = measure_costs(programs_rings(recording->programs), &recording->costs);
	state->live = false;
	probes_detach(recording->probes, returns);
	probes_detach(recording->probes, entries);
	return measured || fail(error, "probes attach but do not fire here: see btprof doctor");
}

bool calibrate_quiet(struct recording *recording, const struct bpf_program *program,
		     uint64_t payload, uint32_t *cost, GError **error)
{
	void (*const function)(void) = calibration_quiet;
	struct probe_set *set = probe_own(recording, program, false, payload, &function, 1, error);
	if (!set)
		return false;
	struct shared_state *state = programs_state(recording->programs);
	bool was_live = state->live;
	struct timing bare, probed;
	state->live = true;
	measure(NULL, calibration_unprobed, 0, &bare);
	measure(NULL, function, 0, &probed);
	state->live = was_live;
	probes_detach(recording->probes, set);
	*cost = MAX(probed.end - bare.end, 0);
	return true;
}
