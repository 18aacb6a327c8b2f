/* Threads that move among CPUs, and are preempted after stamping a record, write to mock rings. */
#include "record/batch.h"
#include "unit.h"

#include <stdbool.h>

enum {
	KERNEL_RINGS = 2,
	CPUS = 5,
	THREADS = 7,
	RECORDS = 200000,
};

struct machine {
	GRand *random;
	struct record_run runs[KERNEL_RINGS + CPUS];
	uint32_t latest_writer[CPUS];
	struct writer {
		uint64_t stamp; /* of a record that is not in a ring yet, or 0 */
		uint32_t cpu, written, read;
		bool stayed;
	} threads[THREADS + 1];
	uint64_t now, followers;
};

static bool one_in(struct machine *machine, int32_t times)
{
	return !g_rand_int_range(machine->random, 0, times);
}

/* Each record's stack pointer is its number on its thread. */
static void step(struct machine *machine, uint32_t tid)
{
	struct writer *thread = &machine->threads[tid];
	if (!thread->stamp) {
		thread->stamp = ++machine->now;
		return;
	}
	struct call_record record = { { thread->stamp, .tid = tid }, thread->written++ };
	thread->stamp = 0;
	if (one_in(machine, 10)) {
		run_append(&machine->runs[tid % KERNEL_RINGS], &record, sizeof record);
		return;
	}
	if (thread->stayed && machine->latest_writer[thread->cpu] == tid)
		record.header.site = CALL_FOLLOWS;
	machine->latest_writer[thread->cpu] = tid;
	*(struct call_record *)run_extend(&machine->runs[KERNEL_RINGS + thread->cpu],
					  sizeof record) = record;
	thread->stayed = !one_in(machine, 8);
	if (!thread->stayed)
		thread->cpu = g_rand_int_range(machine->random, 0, CPUS);
}

static void read_until(struct machine *machine, uint64_t until, uint64_t horizon)
{
	g_autoptr(RecordBatch) batch = batch_cut(machine->runs, KERNEL_RINGS, CPUS, until);
	const struct record *first;
	for (size_t size; (first = batch_next(batch, horizon, &size));) {
		const struct call_record *calls = (const struct call_record *)first;
		for (size_t i = 0; i < size / sizeof *calls; i++) {
			assert_int_equal(calls[i].header.tid, first->tid);
			assert_int_equal(calls[i].sp, machine->threads[first->tid].read++);
			assert_true(calls[i].header.time < (i ? MIN(horizon, until) : until));
			machine->followers += i > 0;
		}
	}
}

static void each_thread_is_read_whole_and_in_order(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct machine machine = { random, .now = 100 };
	while (machine.now < RECORDS) {
		step(&machine, g_rand_int_range(random, 1, THREADS + 1));
		if (one_in(&machine, 500))
			read_until(&machine, machine.now - g_rand_int_range(random, 0, 20),
				   machine.now - g_rand_int_range(random, 0, 100));
	}
	read_until(&machine, UINT64_MAX, UINT64_MAX);
	for (uint32_t tid = 1; tid <= THREADS; tid++)
		assert_int_equal(machine.threads[tid].read, machine.threads[tid].written);
	assert_true(machine.followers > RECORDS / 10);
}

static void a_goroutine_waits_for_its_sample_on_another_thread(void **state)
{
	struct record_run runs[KERNEL_RINGS + 1] = { 0 };
	struct record sample = { .time = 25, .tid = 2, .kind = RECORD_SAMPLE };
	run_append(&runs[sample.tid % KERNEL_RINGS], &sample, sizeof sample);
	for (uint64_t time = 10; time <= 40; time += 10)
		*(struct call_record *)run_extend(&runs[KERNEL_RINGS], sizeof(struct call_record)) =
			(struct call_record){ { time, .tid = 1, .site = CALL_FOLLOWS },
					      .goroutine = 1 };
	g_autoptr(RecordBatch) batch = batch_cut(runs, KERNEL_RINGS, 1, UINT64_MAX);
	size_t size = 0;
	assert_int_equal(batch_next(batch, UINT64_MAX, &size)->time, 10);
	assert_int_equal(size, 2 * sizeof(struct call_record));
	assert_int_equal(batch_next(batch, UINT64_MAX, &size)->kind, RECORD_SAMPLE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_thread_is_read_whole_and_in_order),
		cmocka_unit_test(a_goroutine_waits_for_its_sample_on_another_thread),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
