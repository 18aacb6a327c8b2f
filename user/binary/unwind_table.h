/* For each instruction of a file, the rule that finds its caller's frame. */
#pragma once

#include "binary/binary.h"
#include "unwind.h"

/* The distinct rules of any number of tables. Index 0 is RULE_NONE. */
struct rule_pool;

struct rule_pool *rule_pool_create(void);
void rule_pool_destroy(struct rule_pool *pool);
uint32_t rule_pool_add(struct rule_pool *pool, const struct unwind_rule *rule);
/* The array holds until the pool next grows. */
const struct unwind_rule *rule_pool_rules(const struct rule_pool *pool, size_t *count);

/* A rule that holds from a file offset up to the next row's. */
struct unwind_row {
	uint32_t start;
	uint32_t rule;
};

/* Rows in rising order, the first at offset 0. The array is the caller's. */
GArray *unwind_table_build(struct binary *binary, struct rule_pool *pool);
uint32_t unwind_table_find(const GArray *rows, uint64_t offset);

/* Whether the rule for address leads to its caller's caller, as in systemstack before Go 1.21. */
bool unwind_skips_caller(struct binary *binary, uint64_t address);
