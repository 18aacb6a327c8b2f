#include "base/owner.h"

#include <pwd.h>
#include <unistd.h>

static bool parse_id(const char *text, guint64 *id)
{
	return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, id, NULL);
}

struct owner owner_invoking(void)
{
	guint64 uid, gid;
	if (getuid() == 0 && parse_id(g_getenv("SUDO_UID"), &uid) &&
	    parse_id(g_getenv("SUDO_GID"), &gid))
		return (struct owner){ uid, gid };
	return (struct owner){ getuid(), getgid() };
}

bool owner_named(const char *name, struct owner *owner, GError **error)
{
	guint64 id;
	bool numeric = parse_id(name, &id);
	const struct passwd *user = numeric ? getpwuid(id) : getpwnam(name);
	if (!user && !numeric)
		return fail_usage(error, "no user is named '%s': give a name or a numeric id",
				  name);
	*owner = user ? (struct owner){ user->pw_uid, user->pw_gid } : (struct owner){ id, id };
	return true;
}
