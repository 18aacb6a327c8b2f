#include "cli/control_protocol.h"

#include <errno.h>
#include <unistd.h>

bool control_address(const char *path, struct sockaddr_un *address, GError **error)
{
	*address = (struct sockaddr_un){ AF_UNIX };
	if (*path &&
	    g_strlcpy(address->sun_path, path, sizeof address->sun_path) < sizeof address->sun_path)
		return true;
	return fail_usage(error, "a socket's path must have 1 to %zu bytes: '%s'",
			  sizeof address->sun_path - 1, path);
}

int control_connect(const struct sockaddr_un *address)
{
	int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (connection < 0 ||
	    !connect(connection, (const struct sockaddr *)address, sizeof *address))
		return connection;
	int cause = errno;
	close(connection);
	errno = cause;
	return -1;
}

bool control_send(int connection, const GString *text)
{
	return send(connection, text->str, text->len, MSG_NOSIGNAL) == (ssize_t)text->len &&
	       !shutdown(connection, SHUT_WR);
}

GString *control_receive(int connection, size_t limit)
{
	g_autoptr(GString) text = g_string_new(NULL);
	char bytes[4096];
	ssize_t count;
	while ((count = read(connection, bytes, sizeof bytes)) > 0 && text->len + count <= limit)
		g_string_append_len(text, bytes, count);
	return count == 0 ? g_steal_pointer(&text) : NULL;
}
