/* Puts together the copies of stacks that BPF sends when it hands a walk over. */
#pragma once

#include "record/programs.h"
#include "record/stacks_walk.h"

struct stack_copies;

struct stack_copies *stack_copies_create(struct programs *programs, GError **error);
void stack_copies_destroy(struct stack_copies *copies);

/* Takes a RECORD_STACK_COPY. */
void stack_copies_add(struct stack_copies *copies, const struct record *record);
/* The copy that came before a stack record, or NULL. */
const struct stack_copy *stack_copies_find(struct stack_copies *copies,
					   const struct record *record);
void stack_copies_drop(struct stack_copies *copies, const struct record *record);
