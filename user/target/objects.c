#include "target/objects.h"

#include "base/system.h"
#include "binary/file_access.h"
#include "target/notices.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define VDSO "[vdso]"
#define DELETED " (deleted)"
/* A few files stay open for a while after their last use: most are soon run again, or deleted. */
#define MOST_IDLE_FILES 32
#define LONGEST_IDLE (3 * SECOND)

struct root {
	int fd;
	uint64_t marked;
	GHashTable *files; /* the set of open or parsed ones that seek their debug files here */
};

struct file {
	struct object object;
	int fd;
	struct stat stat;
	unsigned char elf_class;
	struct file_access access;
	struct binary *binary;
	GError *failure;
	uint64_t marked;
	bool pinned, retired;
};

struct objects {
	GPtrArray *files;
	GPtrArray *open;	/* those that a sweep may close, in the order of their opening */
	GHashTable *by_content; /* content_key() to file */
	GHashTable *by_region;	/* region_key() to file: all that is left once a process has gone */
	GHashTable *roots;	/* root_key() to root */
	GHashTable *root_by_fd;
	struct file *vdso;
	struct notices *notices;
	bool told_unreadable;
};

static void file_destroy(void *data)
{
	struct file *file = data;
	g_clear_pointer(&file->binary, binary_close);
	g_clear_error(&file->failure);
	close_fd(&file->fd);
	g_free((char *)file->object.path);
	g_free(file);
}

static void root_destroy(void *data)
{
	struct root *root = data;
	close_fd(&root->fd);
	g_hash_table_unref(root->files);
	g_free(root);
}

static struct root *add_root(struct objects *objects, const char *key, int fd)
{
	struct root *root = g_new(struct root, 1);
	*root = (struct root){ fd, .files = g_hash_table_new(NULL, NULL) };
	g_hash_table_insert(objects->roots, g_strdup(key), root);
	g_hash_table_insert(objects->root_by_fd, GINT_TO_POINTER(fd), root);
	return root;
}

static struct root *root_of(const struct objects *objects, int fd)
{
	return g_hash_table_lookup(objects->root_by_fd, GINT_TO_POINTER(fd));
}

static char *root_key(int directory, const char *path)
{
	struct statx root;
	if (statx(directory, path, AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &root))
		return NULL;
	return g_strdup_printf("%llx:%llx", root.stx_mnt_id, root.stx_ino);
}

struct objects *objects_create(struct notices *notices)
{
	struct objects *objects = g_new0(struct objects, 1);
	objects->notices = notices;
	objects->files = g_ptr_array_new_with_free_func(file_destroy);
	objects->open = g_ptr_array_new();
	objects->by_content = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	objects->by_region = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	objects->roots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, root_destroy);
	objects->root_by_fd = g_hash_table_new(NULL, NULL);
	g_autofree char *own_root = root_key(AT_FDCWD, "/");
	add_root(objects, own_root ? own_root : "", -1);
	return objects;
}

void objects_destroy(struct objects *objects)
{
	g_hash_table_unref(objects->root_by_fd);
	g_hash_table_unref(objects->roots);
	g_hash_table_unref(objects->by_region);
	g_hash_table_unref(objects->by_content);
	g_ptr_array_unref(objects->open);
	g_ptr_array_unref(objects->files);
	g_free(objects);
}

bool objects_find_root(struct objects *objects, uint32_t tid, int *root)
{
	AUTO_CLOSE int fd = open(proc_path(tid, "root").text, O_PATH | O_DIRECTORY | O_CLOEXEC);
	g_autofree char *key = fd < 0 ? NULL : root_key(fd, "");
	if (!key)
		return false;
	const struct root *known = g_hash_table_lookup(objects->roots, key);
	*root = (known ? known : add_root(objects, key, g_steal_fd(&fd)))->fd;
	return true;
}

static size_t undeleted_length(const char *path)
{
	return strlen(path) - (g_str_has_suffix(path, DELETED) ? strlen(DELETED) : 0);
}

static const char *remedy_for(int cause)
{
	if (cause == EACCES)
		return "give btprof CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH";
	return cause == EMFILE ? "raise the limit with ulimit -n" : NULL;
}

/* One file stands for all. Files that went with a short-lived process are no news. */
static void tell_unreadable(struct objects *objects, const struct file *file, int cause)
{
	if (!remedy_for(cause) || objects->told_unreadable)
		return;
	objects->told_unreadable = true;
	g_autofree char *text = g_strdup_printf("%s, so its functions are missing: %s",
						file->failure->message, remedy_for(cause));
	say("%s", text);
	notices_note(objects->notices, "%s", text);
}

/* A negative fd leaves its cause in errno. */
static struct file *add_file(struct objects *objects, const struct image *image, const char *path,
			     int fd)
{
	int cause = errno;
	struct file *file = g_new0(struct file, 1);
	g_ptr_array_add(objects->files, file);
	file->object.id = objects->files->len;
	file->object.path = g_strndup(path, undeleted_length(path));
	file->fd = fd;
	file->access = file_access_invoking();
	if (fd < 0) {
		fail(&file->failure, "cannot open %s as process %u maps it: %s", file->object.path,
		     image->pid, g_strerror(cause));
		tell_unreadable(objects, file, cause);
	}
	return file;
}

/* Every 64-bit process has the same vDSO, so btprof's own will do. */
static int copy_vdso(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	if (!header)
		return -1;
	ssize_t size = (ssize_t)(header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
	AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);
	return fd >= 0 && write(fd, header, size) == size ? g_steal_fd(&fd) : -1;
}

/* A file written anew in place is another object: its old probe sites would be wrong. */
static char *content_key(const struct stat *stat)
{
	return g_strdup_printf("%lx:%lx:%lx:%lx.%lx", stat->st_dev, stat->st_ino, stat->st_size,
			       stat->st_mtim.tv_sec, stat->st_mtim.tv_nsec);
}

static char *region_key(const struct region *region)
{
	return g_strdup_printf("%" PRIx64 ":%" PRIx64 ":%.*s", region->device, region->inode,
			       (int)undeleted_length(region->path), region->path);
}

static bool has_inode(int place, uint64_t inode)
{
	struct stat stat;
	return !fstat(place, &stat) && stat.st_ino == inode;
}

/* Stacked file systems may number an inode in two ways, and then the path must do. */
static bool has_path(int place, const char *path)
{
	g_autofree char *actual = g_file_read_link(fd_path(place).text, NULL);
	return !g_strcmp0(actual, path);
}

/* These return O_PATH descriptors, so that nothing is opened before it is known to be the file. */
static int locate_by_address(const struct image *image, const struct region *region)
{
	g_autofree char *name =
		g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, region->start, region->end);
	AUTO_CLOSE int place = open(proc_path(image->live_tid, name).text, O_PATH | O_CLOEXEC);
	if (place < 0 || has_inode(place, region->inode) || has_path(place, region->path))
		return g_steal_fd(&place);
	errno = ESTALE;
	return -1;
}

static int locate_by_path(int root, const struct region *region)
{
	AUTO_CLOSE int place = file_access_locate(root, region->path, false);
	if (place < 0)
		return -1;
	if (has_inode(place, region->inode))
		return g_steal_fd(&place);
	errno = ESTALE;
	return -1;
}

static void take_descriptor(struct objects *objects, struct file *file, int fd,
			    struct file_access access)
{
	file->fd = fd;
	g_ptr_array_add(objects->open, file);
	if (file->binary)
		return;
	file->access = access;
	g_hash_table_add(root_of(objects, access.root)->files, file);
	if (pread(fd, &file->elf_class, 1, EI_CLASS) != 1)
		file->elf_class = ELFCLASSNONE;
}

static int locate(const struct image *image, const struct region *region)
{
	int place = locate_by_address(image, region);
	if (place >= 0)
		return place;
	/* If the process is out of reach then so is its root, and the path was sought in vain. */
	bool denied = errno == EACCES;
	place = locate_by_path(image->access.root, region);
	if (place < 0 && denied)
		errno = EACCES;
	return place;
}

static struct file *open_file(struct objects *objects, const struct image *image,
			      const struct region *region)
{
	AUTO_CLOSE int place = locate(image, region);
	struct stat stat;
	if (place < 0 || fstat(place, &stat))
		return NULL;
	if (!S_ISREG(stat.st_mode)) {
		errno = ENOEXEC;
		return NULL;
	}
	g_autofree char *key = content_key(&stat);
	struct file *file = g_hash_table_lookup(objects->by_content, key);
	if (file && file->fd >= 0)
		return file;
	int fd = open(fd_path(place).text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	if (!file) {
		file = add_file(objects, image, region->path, fd);
		file->stat = stat;
		g_hash_table_insert(objects->by_content, g_steal_pointer(&key), file);
	}
	take_descriptor(objects, file, fd, image->access);
	return file;
}

static bool is_anonymous(const struct region *region)
{
	return !region->inode || region->path[0] != '/' ||
	       g_str_has_prefix(region->path, "/dev/zero") ||
	       g_str_has_prefix(region->path, "/anon_hugepage");
}

static bool is_parsed(const struct file *file)
{
	return file->binary && !file->retired;
}

struct object *objects_find(struct objects *objects, const struct image *image,
			    const struct region *region)
{
	if (g_str_equal(region->path, VDSO) && region->start > UINT32_MAX) {
		if (!objects->vdso)
			objects->vdso = add_file(objects, image, VDSO, copy_vdso());
		return &objects->vdso->object;
	}
	if (is_anonymous(region))
		return NULL;
	char *key = region_key(region);
	struct file *file = open_file(objects, image, region);
	if (!file)
		file = g_hash_table_lookup(objects->by_region, key);
	if (!file || (file->fd < 0 && !file->failure && !is_parsed(file)))
		file = add_file(objects, image, region->path, -1);
	g_hash_table_insert(objects->by_region, key, file);
	return &file->object;
}

void object_mark(struct object *object, uint64_t time)
{
	if (object)
		((struct file *)object)->marked = time;
}

void objects_mark_root(struct objects *objects, int root, uint64_t time)
{
	root_of(objects, root)->marked = time;
}

void object_pin(struct object *object)
{
	((struct file *)object)->pinned = true;
}

/* For a file that no process can map again. */
static void retire(struct objects *objects, struct file *file)
{
	g_autofree char *key = content_key(&file->stat);
	g_hash_table_remove(objects->by_content, key);
	file->retired = true;
	if (file->binary)
		binary_retire(file->binary);
}

/* What has been parsed is kept for the next process that maps the file. */
static void close_file(struct objects *objects, struct file *file)
{
	struct stat now;
	if (!fstat(file->fd, &now) && !now.st_nlink)
		retire(objects, file);
	if (!is_parsed(file))
		g_hash_table_remove(root_of(objects, file->access.root)->files, file);
	close_fd(&file->fd);
}

static void close_idle_files(struct objects *objects, uint64_t time)
{
	size_t idle = 0;
	for (guint i = objects->open->len; i--;) {
		struct file *file = objects->open->pdata[i];
		if (file->marked == time || file->pinned)
			continue;
		if (++idle > MOST_IDLE_FILES || time > file->marked + LONGEST_IDLE)
			close_file(objects, g_ptr_array_remove_index(objects->open, i));
	}
}

/* Returns whether the file no longer needs its root, in which no process lives any more. */
static gboolean leave_root(void *key, void *value, void *objects)
{
	struct file *file = key;
	if (!file->pinned && object_is_at(&file->object, file->object.path)) {
		file->access.root = -1;
		if (file->binary)
			binary_set_root(file->binary, -1);
		return true;
	}
	if (file->fd < 0)
		retire(objects, file);
	return file->fd < 0;
}

/* An open root would keep an ended container's file systems busy. */
static void close_unused_roots(struct objects *objects, uint64_t time)
{
	GHashTableIter each;
	g_hash_table_iter_init(&each, objects->roots);
	for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
		const struct root *root = value;
		if (root->marked == time || root->fd < 0)
			continue;
		g_hash_table_foreach_remove(root->files, leave_root, objects);
		if (g_hash_table_size(root->files))
			continue;
		g_hash_table_remove(objects->root_by_fd, GINT_TO_POINTER(root->fd));
		g_hash_table_iter_remove(&each);
	}
}

void objects_sweep(struct objects *objects, uint64_t time)
{
	close_idle_files(objects, time);
	close_unused_roots(objects, time);
}

bool object_is_vdso(const struct object *object)
{
	return g_str_equal(object->path, VDSO);
}

bool object_is_32_bit(const struct object *object)
{
	return ((const struct file *)object)->elf_class == ELFCLASS32;
}

bool object_has_inode(const struct object *object, uint64_t inode)
{
	return inode && ((const struct file *)object)->stat.st_ino == inode;
}

bool object_is_at(const struct object *object, const char *path)
{
	const struct file *file = (const struct file *)object;
	struct stat there;
	return !stat(path, &there) && there.st_dev == file->stat.st_dev &&
	       there.st_ino == file->stat.st_ino;
}

int object_fd(struct object *object)
{
	return ((struct file *)object)->fd;
}

struct binary *object_binary(struct object *object, GError **error)
{
	struct file *file = (struct file *)object;
	if (!file->binary && !file->failure)
		file->binary = binary_open(file->fd, object->path, file->access, &file->failure);
	if (!file->binary)
		g_propagate_error(error, g_error_copy(file->failure));
	return file->binary;
}
