#include "record/budget.h"

#include "base/id_map.h"
#include "base/order.h"
#include "target/procfs.h"

#include <string.h>

/* Once over, cut to this part of the limit, so that the next review does not cut again. */
#define HEADROOM 0.7
/*
 * Calibration times a probe in a tight loop. Among a service's own work it finds cold caches and
 * leaves them so, and its record has to be read: in all it costs about this many times as much.
 */
#define COLD_COST 2
/* When probes seem to take all of a thread's time, the target still did this much work. */
#define LEAST_USEFUL_SHARE 0.02

/* The kernel adds a wait up when it ends, so one period can be charged with more than its own. */
#define LEAST_CPU_SHARE 0.1

struct account {
	uint64_t cost;
	uint32_t function;
	bool covered, charged;
	bool leaving; /* it was over the budget, and its probes may not be out yet */
};

struct budget {
	double limit;
	uint32_t cpus;
	cpu_wait_reader *read_cpu_wait;
	GArray *accounts; /* by function */
	bool in_use, charged;
	struct id_map thread_costs; /* tid -> ns */
	uint64_t total, leaving; /* the cost of covered functions, and of those on their way out */
	struct busiest_thread {
		uint32_t tid;
		uint64_t cost, cpu_wait;
	} busiest, busiest_before;
};

uint64_t budget_read_cpu_wait(uint32_t tid)
{
	g_autofree char *text = proc_read(tid, "schedstat", NULL);
	const char *second = text ? strchr(text, ' ') : NULL;
	return second ? g_ascii_strtoull(second, NULL, 10) : 0;
}

struct budget *budget_create(double limit, uint32_t cpus, cpu_wait_reader *read_cpu_wait)
{
	struct budget *budget = g_new(struct budget, 1);
	*budget = (struct budget){ limit, cpus, read_cpu_wait,
				   g_array_new(FALSE, TRUE, sizeof(struct account)) };
	return budget;
}

void budget_destroy(struct budget *budget)
{
	if (!budget)
		return;
	g_array_unref(budget->accounts);
	id_map_clear(&budget->thread_costs);
	g_free(budget);
}

void budget_cover(struct budget *budget, uint32_t function, bool covered)
{
	if (function >= budget->accounts->len)
		g_array_set_size(budget->accounts, function + 1);
	struct account *account = &g_array_index(budget->accounts, struct account, function);
	account->function = function;
	account->covered = covered;
	budget->in_use |= covered;
}

bool budget_covers(const struct budget *budget, uint32_t function)
{
	return function < budget->accounts->len &&
	       g_array_index(budget->accounts, struct account, function).covered;
}

bool budget_is_in_use(const struct budget *budget)
{
	return budget->in_use;
}

void budget_charge(struct budget *budget, uint32_t function, uint32_t tid, uint32_t cost)
{
	if (function >= budget->accounts->len || !cost)
		return;
	struct account *account = &g_array_index(budget->accounts, struct account, function);
	if (!account->covered && !account->leaving)
		return;
	if (account->covered) {
		account->cost += cost;
		budget->total += cost;
	} else {
		budget->leaving += cost;
	}
	uint32_t *thread = id_map_slot(&budget->thread_costs, tid);
	*thread = MIN((uint64_t)*thread + cost, UINT32_MAX);
	if (*thread > budget->busiest.cost)
		budget->busiest = (struct busiest_thread){ tid, *thread };
}

bool budget_has_charged(const struct budget *budget, uint32_t function)
{
	if (!function)
		return budget->charged;
	return function < budget->accounts->len &&
	       g_array_index(budget->accounts, struct account, function).charged;
}

static gint hottest_first(gconstpointer one, gconstpointer other)
{
	return ORDER(((const struct account *)other)->cost, ((const struct account *)one)->cost);
}

/* On a crowded machine, probes take their share of the CPU time that a thread gets. */
static double busiest_share(const struct budget *budget, uint64_t elapsed)
{
	const struct busiest_thread *now = &budget->busiest, *before = &budget->busiest_before;
	bool comparable = now->tid == before->tid && now->cpu_wait >= before->cpu_wait;
	double waited = comparable ? (double)(now->cpu_wait - before->cpu_wait) : 0;
	return (double)now->cost / MAX((double)elapsed - waited, (double)elapsed * LEAST_CPU_SHARE);
}

/* The busiest thread bounds a service with one hot thread; the total, one with many. */
static double slowdown(const struct budget *budget, uint64_t elapsed)
{
	double all = (double)(budget->total + budget->leaving);
	double share = COLD_COST *
		       MAX(busiest_share(budget, elapsed), all / budget->cpus / (double)elapsed);
	/* The time that leaving probes take is not the target's either. */
	return share * (double)budget->total / MAX(all, 1) / MAX(1 - share, LEAST_USEFUL_SHARE);
}

GArray *budget_review(struct budget *budget, uint64_t elapsed)
{
	g_autoptr(GArray) spent = g_array_new(FALSE, FALSE, sizeof(struct account));
	for (guint i = 0; budget->total && i < budget->accounts->len; i++) {
		struct account *account = &g_array_index(budget->accounts, struct account, i);
		if (account->cost)
			g_array_append_val(spent, *account);
		account->charged |= account->cost > 0;
		account->cost = 0;
	}
	budget->charged |= spent->len > 0;
	g_array_sort(spent, hottest_first);

	if (budget->busiest.tid)
		budget->busiest.cpu_wait = budget->read_cpu_wait(budget->busiest.tid);
	GArray *over = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	double measured = slowdown(budget, elapsed), left = (double)budget->total;
	double allowed =
		measured > budget->limit ? left * HEADROOM * budget->limit / measured : left;
	for (guint i = 0; i < spent->len && left > allowed; i++) {
		const struct account *account = &g_array_index(spent, struct account, i);
		g_array_append_val(over, account->function);
		g_array_index(budget->accounts, struct account, account->function).leaving = true;
		left -= (double)account->cost;
	}
	id_map_clear(&budget->thread_costs);
	budget->total = budget->leaving = 0;
	budget->busiest_before = budget->busiest;
	budget->busiest = (struct busiest_thread){ 0 };
	return over;
}
