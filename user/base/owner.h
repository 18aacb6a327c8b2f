/* The user on whose behalf btprof runs: under sudo, the one who typed the command. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct owner {
	uid_t uid;
	gid_t gid;
};

struct owner owner_invoking(void);
/* A user name or a numeric id. */
bool owner_named(const char *name, struct owner *owner, GError **error);
