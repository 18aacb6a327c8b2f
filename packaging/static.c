/* Linked into the static binary only. */
#include <nss.h>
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
