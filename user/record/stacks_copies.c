#include "record/stacks_copies.h"

#include "base/system.h"
#include "record/shared_maps.h"
#include "record/stacks.h"
#include "stack_records.h"

#include <sys/mman.h>

struct stack_copies {
	GHashTable *open; /* by stack_key() */
	uint64_t *unread; /* bytes, shared with BPF */
	uint64_t swept;
};

static void stack_copy_destroy(void *self)
{
	struct stack_copy *copy = self;
	g_byte_array_unref(copy->bytes);
	g_free(copy);
}

struct stack_copies *stack_copies_create(struct programs *programs, GError **error)
{
	uint64_t *unread =
		shared_memory_create(programs, "shared_unread_copies", sizeof *unread, 1);
	if (!unread) {
		fail_errno(error, "cannot create a BPF map for the unwinder");
		return NULL;
	}
	struct stack_copies *copies = g_new0(struct stack_copies, 1);
	copies->open = g_hash_table_new_full(NULL, NULL, NULL, stack_copy_destroy);
	copies->unread = unread;
	return copies;
}

void stack_copies_destroy(struct stack_copies *copies)
{
	munmap(copies->unread, sizeof *copies->unread);
	g_hash_table_unref(copies->open);
	g_free(copies);
}

static gboolean is_older(void *key, void *copy, void *time)
{
	return ((const struct stack_copy *)copy)->time < *(const uint64_t *)time;
}

static void open_copy(struct stack_copies *copies, const struct stack_state_record *first)
{
	const struct record *header = &first->header;
	/* A copy stays behind when its stack record is lost, or is not of the target. */
	if (header->time > copies->swept + SECOND) {
		g_hash_table_foreach_remove(copies->open, is_older, &copies->swept);
		copies->swept = header->time - SECOND / 2;
	}
	struct stack_copy *copy = g_new(struct stack_copy, 1);
	*copy = (struct stack_copy){ first->state, header->time, 0, g_byte_array_new() };
	g_hash_table_insert(copies->open, stack_key(header->tid, header->site), copy);
}

/* A large frame may have pages that were never touched. Their filling is no valid address. */
static void append_piece(struct stack_copy *copy, const struct stack_bytes_record *piece)
{
	guint length = copy->bytes->len;
	if (!length)
		copy->start = piece->address;
	g_byte_array_set_size(copy->bytes, piece->address - copy->start);
	if (copy->bytes->len > length)
		memset(copy->bytes->data + length, 0xff, copy->bytes->len - length);
	g_byte_array_append(copy->bytes, piece->bytes, sizeof piece->bytes);
}

void stack_copies_add(struct stack_copies *copies, const struct record *record)
{
	if (record->flags == COPY_STATE) {
		open_copy(copies, (const struct stack_state_record *)record);
		return;
	}
	__atomic_fetch_sub(copies->unread, STACK_PIECE, __ATOMIC_RELAXED);
	const struct stack_bytes_record *piece = (const struct stack_bytes_record *)record;
	struct stack_copy *copy =
		g_hash_table_lookup(copies->open, stack_key(record->tid, record->site));
	if (copy && copy->time == record->time)
		append_piece(copy, piece);
}

const struct stack_copy *stack_copies_find(struct stack_copies *copies, const struct record *record)
{
	const struct stack_copy *copy =
		g_hash_table_lookup(copies->open, stack_key(record->tid, record->kind));
	return copy && copy->time == record->time ? copy : NULL;
}

void stack_copies_drop(struct stack_copies *copies, const struct record *record)
{
	g_hash_table_remove(copies->open, stack_key(record->tid, record->kind));
}
