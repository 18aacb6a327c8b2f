/*
 * One request a connection, on a Unix stream socket: "start NAME" or "stop", ended by closing the
 * sending side. The reply is one byte, the exit status, and then what to print.
 */
#pragma once

#include "base/error.h"

#include <sys/socket.h>
#include <sys/un.h>

#define CONTROL_START "start "
#define CONTROL_STOP "stop"
#define CONTROL_LONGEST_NAME 200

bool control_address(const char *path, struct sockaddr_un *address, GError **error);
/* A connected socket, or -1 with errno set. */
int control_connect(const struct sockaddr_un *address);
/* Sends all of text and closes the sending side. */
bool control_send(int connection, const GString *text);
/* Reads until the other side closes; NULL on an error, or past limit bytes. */
GString *control_receive(int connection, size_t limit);
