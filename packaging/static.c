/* Linked into the static binary only. */
#include <nss.h>
#include <search.h>
#include <stddef.h>

/*
 * Any source of users but /etc would make glibc load the server's own NSS modules, which belong to
 * another glibc. `--user` still takes any numeric id.
 */
__attribute__((constructor)) static void use_only_local_users(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
}

/* For the same reason no library is loaded, which rules out debuginfod. */
void *__wrap_dlopen(const char *file, int flags)
{
	return NULL;
}

/*
 * The static libelf and libdw of elfutils 0.192, which Debian 13 has, lack their own wrappers of
 * tsearch(). A tree begins with its root; btprof reads ELF on one thread and needs no lock.
 */
__attribute__((weak)) void eu_search_tree_init(void **tree)
{
	*tree = NULL;
}

__attribute__((weak)) void eu_search_tree_fini(void **tree, void (*free_node)(void *))
{
	tdestroy(*tree, free_node);
	*tree = NULL;
}

__attribute__((weak)) void *eu_tsearch(const void *key, void **tree, comparison_fn_t compare)
{
	return tsearch(key, tree, compare);
}

__attribute__((weak)) void *eu_tfind(const void *key, void **tree, comparison_fn_t compare)
{
	return tfind(key, tree, compare);
}
