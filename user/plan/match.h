/* Which functions the patterns name. */
#pragma once

#include "plan/process.h"

struct match {
	struct module *module;
	uint64_t address;
	uint64_t described_at; /* whose source function it is: for an IFUNC, the resolver */
	const char *name;      /* the one that matched; NULL for an address */
	const char *alias;
	uint32_t roles;
	bool named_in_full;
	bool is_ifunc;
	const char *refusal; /* why there is nothing to probe, or NULL */
};

struct matcher;

struct matcher *matcher_create(GPtrArray *patterns);
void matcher_destroy(struct matcher *matcher);

/*
 * One struct match for each address; the caller's array. *undecided is set if an IFUNC that is
 * not the C library's has yet to choose.
 */
GArray *matcher_find(struct matcher *matcher, struct process *process, bool *undecided);
bool matcher_check(struct matcher *matcher, bool final, GError **error);

/* Says why the pattern matches nothing in these modules, and what to try. */
bool fail_unmatched(const struct pattern *pattern, GPtrArray *modules, GError **error);
/* The address in a name such as "0x1234", or 0. */
uint64_t pattern_address(const struct pattern *pattern);
