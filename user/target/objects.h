/* The files that the target maps, each opened once, and the root directories that it sees. */
#pragma once

#include "target/procfs.h"
#include "target/target.h"

struct notices;

struct objects *objects_create(struct notices *notices);
void objects_destroy(struct objects *objects);

/* What the image maps there; NULL for anonymous memory. The process may have gone already. */
struct object *objects_find(struct objects *objects, const struct image *image,
			    const struct region *region);
/* The task's root, for struct file_access. False if the task has gone. objects owns the fd. */
bool objects_find_root(struct objects *objects, uint32_t tid, int *root);

/* After every file and root that is in use has been marked, a sweep closes the others. */
void object_mark(struct object *object, uint64_t time);
void objects_mark_root(struct objects *objects, int root, uint64_t time);
void objects_sweep(struct objects *objects, uint64_t time);

bool object_is_vdso(const struct object *object);
bool object_is_32_bit(const struct object *object);
bool object_has_inode(const struct object *object, uint64_t inode);
/* Whether path leads to this object's file. */
bool object_is_at(const struct object *object, const char *path);
