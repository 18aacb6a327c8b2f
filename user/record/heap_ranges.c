#include "record/heap_ranges.h"

#include "base/order.h"

struct piece {
	uint64_t end, start, block; /* .end is its key */
};

static int by_end(const void *one, const void *other, void *unused)
{
	return ORDER(*(const uint64_t *)one, *(const uint64_t *)other);
}

GTree *heap_ranges_create(void)
{
	return g_tree_new_full(by_end, NULL, g_free, NULL);
}

void heap_ranges_add(GTree *ranges, uint64_t start, uint64_t size, uint64_t block)
{
	struct piece piece = { start + size, start, block };
	g_tree_replace(ranges, g_memdup2(&piece, sizeof piece), NULL);
}

bool heap_ranges_cut(GTree *ranges, uint64_t start, uint64_t size, uint64_t newest,
		     struct heap_cut *cut)
{
	uint64_t end = start + size;
	for (GTreeNode *node = g_tree_upper_bound(ranges, &start); node && start < end;
	     node = g_tree_node_next(node)) {
		struct piece piece = *(const struct piece *)g_tree_node_key(node);
		if (piece.start >= end)
			break;
		if (piece.block > newest)
			continue;
		g_tree_remove(ranges, &piece.end);
		if (piece.start < start)
			heap_ranges_add(ranges, piece.start, start - piece.start, piece.block);
		if (piece.end > end)
			heap_ranges_add(ranges, end, piece.end - end, piece.block);
		*cut = (struct heap_cut){ piece.block,
					  MIN(piece.end, end) - MAX(piece.start, start) };
		return true;
	}
	return false;
}
