#include "export/output_path.h"

#include "base/owner.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define LINK_LIMIT 40
#define NAME_PART_LIMIT 100
#define READER_POLL_US 20000

struct walk {
	const char *path; /* as given, for messages */
	GString *rest;
	struct output_place *place; /* .folder is where the walk stands */
	uid_t invoker;
	int links;
	bool dry;	     /* a check: make and open nothing */
	bool led_by_invoker; /* through a link of the user behind sudo */
	bool done;
};

static bool fail_walk(const struct walk *walk, int cause, GError **error)
{
	return fail(error, "cannot write %s: %s", walk->path, g_strerror(cause));
}

static bool enter(struct walk *walk, int folder, GError **error)
{
	if (folder < 0)
		return fail_walk(walk, errno, error);
	close_fd(&walk->place->folder);
	walk->place->folder = folder;
	return true;
}

static bool enter_start(struct walk *walk, GError **error)
{
	const char *start = walk->rest->str[0] == '/' ? "/" : ".";
	return enter(walk, open(start, O_PATH | O_CLOEXEC), error);
}

static bool is_ours(const struct stat *status)
{
	return status->st_uid == 0 || status->st_uid == geteuid();
}

/* A traced command runs as the invoking user, so that user's links get that user's rights. */
static bool check_reach(const struct walk *walk, const struct stat *status, GError **error)
{
	if (!walk->led_by_invoker || status->st_uid == walk->invoker || status->st_mode & S_IWOTH)
		return true;
	return fail(error,
		    "will not write %s: a symbolic link leads to a place that its owner "
		    "cannot write; give the real path",
		    walk->path);
}

static bool check_folder(const struct walk *walk, GError **error)
{
	struct stat status;
	if (fstat(walk->place->folder, &status) ||
	    faccessat(walk->place->folder, ".", W_OK | X_OK, AT_EACCESS))
		return fail_walk(walk, errno, error);
	struct statfs system;
	if (fstatfs(walk->place->folder, &system) == 0 &&
	    (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC))
		return fail(error, "cannot write %s: that folder holds no ordinary files",
			    walk->path);
	return check_reach(walk, &status, error);
}

/* Whether a link or FIFO may be a trap. Users other than root get the kernel's rule for /tmp. */
static bool is_foreign(const struct walk *walk, const struct stat *status)
{
	struct stat folder;
	if (is_ours(status) || status->st_uid == walk->invoker)
		return false;
	return geteuid() == 0 || fstat(walk->place->folder, &folder) || folder.st_mode & S_ISVTX;
}

static bool take_descriptor(struct walk *walk, int fd, GError **error)
{
	/* What the shell passed has no close-on-exec; what btprof opened for itself does. */
	if (fcntl(fd, F_GETFD) != 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return fail_walk(walk, EBADF, error);
	walk->done = walk->place->is_stream = true;
	walk->place->stream = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	return walk->place->stream >= 0 || fail_walk(walk, errno, error);
}

static bool stands_among_own_descriptors(const struct walk *walk)
{
	struct stat here, descriptors;
	return fstat(walk->place->folder, &here) == 0 && stat("/proc/self/fd", &descriptors) == 0 &&
	       here.st_dev == descriptors.st_dev && here.st_ino == descriptors.st_ino;
}

static bool follow_link(struct walk *walk, int link, const struct stat *status, const char *name,
			GError **error)
{
	/* A second name means that somebody may have put root's link where it was not made. */
	if (is_foreign(walk, status) || status->st_nlink > 1)
		return fail(error,
			    "will not write %s: '%s' is another user's symbolic link; "
			    "remove it, or give the real path",
			    walk->path, name);
	walk->led_by_invoker |= !is_ours(status);
	if (!walk->rest->len && !walk->led_by_invoker && stands_among_own_descriptors(walk))
		return take_descriptor(walk, (int)g_ascii_strtoll(name, NULL, 10), error);
	char text[PATH_MAX];
	ssize_t length = readlinkat(link, "", text, sizeof text);
	if (length <= 0 || ++walk->links > LINK_LIMIT)
		return fail_walk(walk, length < 0 ? errno : ELOOP, error);
	struct statfs system;
	if (text[0] == '/' && fstatfs(link, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
		return fail(error, "will not write %s through a link in /proc: give the real path",
			    walk->path);
	g_string_prepend_len(walk->rest, text, length);
	return text[0] != '/' || enter_start(walk, error);
}

static bool is_told_to_end(void)
{
	sigset_t pending;
	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
	       sigismember(&pending, SIGHUP);
}

/* A recording blocks its signals, so a plain wait for a FIFO's reader could not be ended. */
static int open_stream(const char *path, bool is_fifo)
{
	int fd;
	while ((fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC | O_NONBLOCK)) < 0 &&
	       errno == ENXIO && is_fifo) {
		if (is_told_to_end()) {
			errno = EINTR;
			break;
		}
		g_usleep(READER_POLL_US);
	}
	return fd;
}

static bool end_at_stream(struct walk *walk, int entry, const struct stat *status, GError **error)
{
	if (S_ISFIFO(status->st_mode) && is_foreign(walk, status))
		return fail(error, "will not write %s: it is another user's FIFO", walk->path);
	if (!check_reach(walk, status, error))
		return false;
	/* Through the descriptor, as the name may by now stand for something else. */
	g_autofree char *same = g_strdup_printf("/proc/self/fd/%d", entry);
	walk->done = walk->place->is_stream = true;
	if (walk->dry)
		return eaccess(same, W_OK) == 0 || fail_walk(walk, errno, error);
	walk->place->stream = open_stream(same, S_ISFIFO(status->st_mode));
	return walk->place->stream >= 0 || fail_walk(walk, errno, error);
}

static bool end_at_name(struct walk *walk, const char *name, GError **error)
{
	walk->place->name = g_strdup(name);
	walk->done = true;
	return check_folder(walk, error);
}

static bool end_at_entry(struct walk *walk, int entry, const struct stat *status, const char *name,
			 GError **error)
{
	if (S_ISCHR(status->st_mode) || S_ISFIFO(status->st_mode))
		return end_at_stream(walk, entry, status, error);
	if (S_ISDIR(status->st_mode))
		return fail_walk(walk, EISDIR, error);
	if (!S_ISREG(status->st_mode))
		return fail(error, "will not write %s: it is a disk or a socket", walk->path);
	if (faccessat(walk->place->folder, name, W_OK, AT_EACCESS))
		return fail_walk(walk, errno, error);
	if (is_ours(status) || status->st_uid == walk->invoker)
		walk->place->mode = (int)(status->st_mode & 0777);
	return check_reach(walk, status, error) && end_at_name(walk, name, error);
}

/* Leaves the name for the next step, which looks at whatever then stands there. */
static bool make_folder(struct walk *walk, const char *name, GError **error)
{
	if (!check_folder(walk, error))
		return false;
	walk->done = walk->dry;
	if (walk->dry)
		return true;
	g_string_prepend(walk->rest, name);
	if (mkdirat(walk->place->folder, name, 0777))
		return (errno == EEXIST && ++walk->links <= LINK_LIMIT) ||
		       fail_walk(walk, errno, error);
	AUTO_CLOSE int made =
		openat(walk->place->folder, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	/* One renamed into its place is older than its last change of status. */
	struct stat status;
	if (made >= 0 && fstat(made, &status) == 0 &&
	    !memcmp(&status.st_mtim, &status.st_ctim, sizeof status.st_mtim))
		output_give_away(made);
	return true;
}

static bool step(struct walk *walk, GError **error)
{
	size_t slashes = strspn(walk->rest->str, "/");
	size_t length = strcspn(walk->rest->str + slashes, "/");
	if (!length)
		return fail_walk(walk, slashes ? EISDIR : ENOENT, error);
	g_autofree char *name = g_strndup(walk->rest->str + slashes, length);
	g_string_erase(walk->rest, 0, (gssize)(slashes + length));
	bool last = !walk->rest->len;

	AUTO_CLOSE int entry = openat(walk->place->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (entry < 0 && errno == ENOENT)
		return last ? end_at_name(walk, name, error) : make_folder(walk, name, error);
	struct stat status;
	if (entry < 0 || fstat(entry, &status))
		return fail_walk(walk, errno, error);
	if (S_ISLNK(status.st_mode))
		return follow_link(walk, entry, &status, name, error);
	if (last)
		return end_at_entry(walk, entry, &status, name, error);
	return enter(walk, openat(entry, ".", O_PATH | O_CLOEXEC), error);
}

static bool find_place(const char *path, bool dry, struct output_place *place, GError **error)
{
	*place = (struct output_place){ .stream = -1, .folder = -1, .mode = -1 };
	g_autoptr(GString) rest = g_string_new(path);
	struct walk walk = { path, rest, place, owner_invoking().uid, .dry = dry };
	if (!strcmp(path, "-"))
		return take_descriptor(&walk, STDOUT_FILENO, error);
	if (g_str_has_prefix(path, "~/"))
		return fail(error, "will not write %s: the shell left the ~ as it was; use $HOME",
			    path);
	if (g_str_has_suffix(path, "/"))
		return fail_walk(&walk, EISDIR, error);
	bool going = enter_start(&walk, error);
	while (going && !walk.done)
		going = step(&walk, error);
	return going;
}

bool output_place_check(const char *path, GError **error)
{
	struct output_place place;
	bool found = find_place(path, true, &place, error);
	output_place_clear(&place);
	return found;
}

bool output_place_is_stream(const char *path)
{
	struct output_place place;
	bool found = find_place(path, true, &place, NULL);
	output_place_clear(&place);
	return found && place.is_stream;
}

bool output_place_open(const char *path, struct output_place *place, GError **error)
{
	return find_place(path, false, place, error);
}

void output_place_clear(struct output_place *place)
{
	close_fd(&place->stream);
	close_fd(&place->folder);
	g_clear_pointer(&place->name, g_free);
}

void output_give_away(int fd)
{
	struct owner owner = owner_invoking();
	/* Some file systems have no owners; the result is still worth having. */
	if (owner.uid != getuid() && fchown(fd, owner.uid, owner.gid))
		say("cannot give an output to user %u: %s", owner.uid, g_strerror(errno));
}

char *output_name_part(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *part = g_string_new(NULL);
	for (const char *at = valid; *at && part->len + 4 <= NAME_PART_LIMIT;
	     at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		bool plain = g_unichar_isalnum(character) ||
			     (part->len && character < 128 && strchr(".-+=,@", *at));
		g_string_append_unichar(part, plain ? character : '_');
	}
	if (!part->len)
		g_string_append_c(part, '_');
	return g_string_free(part, FALSE);
}

char *output_name_time(int64_t wall_time)
{
	uint64_t since = (uint64_t)MAX(wall_time, 0);
	g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc((int64_t)(since / SECOND));
	g_autofree char *seconds = g_date_time_format(date, "%Y%m%dT%H%M%S");
	return g_strdup_printf("%s.%03uZ", seconds, (unsigned)(since % SECOND / MILLISECOND));
}
