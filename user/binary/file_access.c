#include "binary/file_access.h"

#include "base/system.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

/* Reading one of the kernel's own files can block, consume events or give away secrets. */
static bool is_stored_file(int fd, struct stat *status)
{
	struct statfs system;
	return !fstat(fd, status) && S_ISREG(status->st_mode) && status->st_size > 0 &&
	       !fstatfs(fd, &system) && system.f_type != PROC_SUPER_MAGIC &&
	       system.f_type != SYSFS_MAGIC && system.f_type != DEBUGFS_MAGIC &&
	       system.f_type != TRACEFS_MAGIC;
}

static bool mode_lets_read(const struct stat *status, struct owner owner)
{
	mode_t bit = status->st_uid == owner.uid   ? S_IRUSR
		     : status->st_gid == owner.gid ? S_IRGRP
						   : S_IROTH;
	return !owner.uid || status->st_mode & bit;
}

int file_access_locate(int root, const char *path, bool follow_links)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = (follow_links ? RESOLVE_NO_MAGICLINKS : RESOLVE_NO_SYMLINKS) |
			   (root < 0 ? 0 : RESOLVE_IN_ROOT),
	};
	return (int)syscall(SYS_openat2, root < 0 ? AT_FDCWD : root, path, &how, sizeof(how));
}

/* Looks before it opens, since merely opening a device or a FIFO has effects. */
static int open_stored_file(struct file_access access, const char *path, bool acting_as_owner)
{
	AUTO_CLOSE int handle = file_access_locate(access.root, path, true);
	struct stat status;
	if (handle < 0 || !is_stored_file(handle, &status) ||
	    !(acting_as_owner || mode_lets_read(&status, access.owner)))
		return -1;
	return open(fd_path(handle).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* The system call changes this thread alone; libc's wrapper would change them all. */
static bool set_thread_groups(int count, const gid_t *groups)
{
	return count >= 0 && !syscall(SYS_setgroups, count, groups);
}

static int open_directory(struct file_access access, const char *path, bool acting_as_owner)
{
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int open_as_owner(struct file_access access, const char *path,
			 int (*opener)(struct file_access, const char *, bool))
{
	if (access.owner.uid == geteuid())
		return opener(access, path, true);
	int count = getgroups(0, NULL);
	g_autofree gid_t *groups = g_new(gid_t, MAX(count, 1));
	count = getgroups(count, groups);
	if (geteuid() != 0 || count < 0 || !set_thread_groups(0, NULL))
		return opener(access, path, false);

	setfsgid(access.owner.gid);
	setfsuid(access.owner.uid);
	bool acting_as_owner = (uid_t)setfsuid(access.owner.uid) == access.owner.uid;
	int fd = opener(access, path, acting_as_owner);
	setfsuid(geteuid());
	setfsgid(getegid());
	set_thread_groups(count, groups);
	return fd;
}

int file_access_open(struct file_access access, const char *path)
{
	return open_as_owner(access, path, open_stored_file);
}

int file_access_open_root(struct owner owner, const char *path)
{
	return open_as_owner((struct file_access){ -1, owner }, path, open_directory);
}

struct file_access file_access_invoking(void)
{
	return (struct file_access){ .root = -1, .owner = owner_invoking() };
}
