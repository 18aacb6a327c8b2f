#include "profile/split_calls.h"

#include "profile/keyed.h"

struct call_so_far {
	uint32_t function; /* 0 if the call's start is unknown, or it has been taken up */
	uint64_t duration;
};

/* (track, depth) -> struct call_so_far, as the last window left them and as this one does. */
struct split_calls {
	struct keyed inherited, left;
};

struct split_calls *split_calls_create(void)
{
	struct split_calls *split = g_new(struct split_calls, 1);
	*split = (struct split_calls){ keyed_of(struct call_so_far), keyed_of(struct call_so_far) };
	return split;
}

void split_calls_destroy(struct split_calls *split)
{
	keyed_clear(&split->inherited);
	keyed_clear(&split->left);
	g_free(split);
}

void split_calls_join(struct split_calls *split, struct call *piece)
{
	uint64_t key = id_pair(piece->track, piece->depth);
	bool whole = !piece->continued;
	if (piece->continued) {
		struct call_so_far *before = keyed_get(&split->inherited, struct call_so_far, key);
		whole = before->function == piece->function;
		piece->earlier = whole ? MAX(before->duration, 1) : 0;
		piece->duration += piece->earlier;
		before->function = 0;
	}
	if (piece->exit == EXIT_UNFINISHED)
		*keyed_get(&split->left, struct call_so_far, key) =
			(struct call_so_far){ whole ? piece->function : 0, piece->duration };
}

void split_calls_end_window(struct split_calls *split)
{
	keyed_clear(&split->inherited);
	split->inherited = split->left;
	split->left = keyed_of(struct call_so_far);
}
