/* Follows live blocks, to know who held what at the heap's peak and at the end. */
#include "profile/tallies.h"

struct block {
	uint64_t size;
	uint32_t tally; /* in a spare block, the next spare one */
};

static void free_addresses(void *addresses)
{
	id_map_clear(addresses);
	g_free(addresses);
}

static struct id_map *addresses_of(struct collector *collector, uint32_t track)
{
	struct heap *heap = &collector->heap;
	if (!heap->processes) {
		heap->processes = g_hash_table_new_full(NULL, NULL, NULL, free_addresses);
		heap->blocks = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct block)), 1);
	}
	void *pid = GUINT_TO_POINTER(catalog_track(collector->catalog, track)->pid);
	struct id_map *addresses = g_hash_table_lookup(heap->processes, pid);
	if (!addresses) {
		addresses = g_new0(struct id_map, 1);
		g_hash_table_insert(heap->processes, pid, addresses);
	}
	return addresses;
}

/* A new peak visits no tally: each saves its share when it first changes afterwards. */
static void save_peak_share(const struct heap *heap, struct stack_tally *tally)
{
	if (tally->peak_number != heap->peak_number)
		tally->costs[COST_PEAK] = tally->live;
	tally->peak_number = heap->peak_number;
}

/* Takes bytes of a block out of the live heap, and returns its tally. */
static struct stack_tally *shrink(struct collector *collector, uint32_t index, uint64_t bytes)
{
	struct heap *heap = &collector->heap;
	struct block *block = &g_array_index(heap->blocks, struct block, index);
	struct stack_tally *tally = keyed_at(&collector->stacks, struct stack_tally, block->tally);
	save_peak_share(heap, tally);
	tally->live -= bytes;
	heap->live -= bytes;
	block->size -= bytes;
	if (!block->size) {
		block->tally = heap->spare_block;
		heap->spare_block = index;
	}
	return tally;
}

static uint64_t block_size(const struct heap *heap, uint32_t index)
{
	return g_array_index(heap->blocks, struct block, index).size;
}

/* What a process leaves behind has leaked, but is no part of any later peak. */
static void end_process(struct collector *collector, struct id_map *addresses)
{
	for (size_t i = 0; addresses->entries && i <= addresses->mask; i++) {
		uint32_t index = addresses->entries[i].id;
		if (index)
			shrink(collector, index, block_size(&collector->heap, index));
	}
	id_map_clear(addresses);
}

/* Frees that many bytes of the block, or with 0 all of it. */
static uint64_t release(struct collector *collector, struct id_map *addresses, uint64_t address,
			uint64_t bytes)
{
	uint32_t index = id_map_get(addresses, address);
	if (!index)
		return 0;
	uint64_t size = block_size(&collector->heap, index);
	bytes = bytes ? MIN(bytes, size) : size;
	struct stack_tally *tally = shrink(collector, index, bytes);
	tally->costs[COST_LEAKED] -= bytes;
	if (bytes == size) {
		tally->costs[COST_LEAKED_BLOCKS]--;
		id_map_remove(addresses, address);
	}
	return bytes;
}

uint64_t heap_release(struct collector *collector, const struct event *event)
{
	struct id_map *addresses = addresses_of(collector, event->track);
	if (event->heap.address)
		return release(collector, addresses, event->heap.address, event->heap.size);
	end_process(collector, addresses);
	return 0;
}

static uint32_t add_block(struct heap *heap, struct block block)
{
	uint32_t index = heap->spare_block;
	if (!index)
		return g_array_append_val(heap->blocks, block)->len - 1;
	heap->spare_block = g_array_index(heap->blocks, struct block, index).tally;
	g_array_index(heap->blocks, struct block, index) = block;
	return index;
}

void heap_allocate(struct collector *collector, uint32_t path, const struct event *event)
{
	struct heap *heap = &collector->heap;
	uint64_t size = event->heap.size;
	struct stack_tally *tally = stack_tally_for(collector, path, event->heap.stack);
	tally->costs[COST_ALLOCATIONS]++;
	tally->costs[COST_ALLOCATED] += size;
	if (collector->options.sees_no_frees)
		return;

	struct id_map *addresses = addresses_of(collector, event->track);
	release(collector, addresses, event->heap.address, 0); /* it was freed unseen */
	struct block block = { size, tally - keyed_at(&collector->stacks, struct stack_tally, 0) };
	*id_map_slot(addresses, event->heap.address) = add_block(heap, block);
	save_peak_share(heap, tally);
	tally->costs[COST_LEAKED_BLOCKS]++;
	tally->costs[COST_LEAKED] += size;
	tally->live += size;
	heap->live += size;
	if (heap->live > heap->peak) {
		heap->peak = heap->live;
		heap->peak_number++;
	}
}

void heap_clear(struct heap *heap)
{
	g_clear_pointer(&heap->processes, g_hash_table_unref);
	g_clear_pointer(&heap->blocks, g_array_unref);
}
