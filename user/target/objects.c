#include "target/objects.h"

#include "base/system.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define VDSO "[vdso]"
#define DELETED " (deleted)"

struct file {
	struct object object;
	int fd;
	struct stat stat;
	unsigned char elf_class;
	struct file_access access;
	struct binary *binary;
	GError *failure;
};

struct objects {
	GPtrArray *files;
	GHashTable *by_content; /* content_key() to file */
	GHashTable *by_region;	/* region_key() to file: all that is left once a process has gone */
	GHashTable *roots;	/* root_key() to fd */
	struct file *vdso;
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

static void close_root(void *data)
{
	int fd = GPOINTER_TO_INT(data);
	close_fd(&fd);
}

static char *root_key(int directory, const char *path)
{
	struct statx root;
	if (statx(directory, path, AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &root))
		return NULL;
	return g_strdup_printf("%llx:%llx", root.stx_mnt_id, root.stx_ino);
}

struct objects *objects_create(void)
{
	struct objects *objects = g_new0(struct objects, 1);
	objects->files = g_ptr_array_new_with_free_func(file_destroy);
	objects->by_content = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	objects->by_region = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	objects->roots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_root);
	char *own_root = root_key(AT_FDCWD, "/");
	if (own_root)
		g_hash_table_insert(objects->roots, own_root, GINT_TO_POINTER(-1));
	return objects;
}

void objects_destroy(struct objects *objects)
{
	g_hash_table_unref(objects->roots);
	g_hash_table_unref(objects->by_region);
	g_hash_table_unref(objects->by_content);
	g_ptr_array_unref(objects->files);
	g_free(objects);
}

bool objects_find_root(struct objects *objects, uint32_t tid, int *root)
{
	AUTO_CLOSE int fd = open(proc_path(tid, "root").text, O_PATH | O_DIRECTORY | O_CLOEXEC);
	g_autofree char *key = fd < 0 ? NULL : root_key(fd, "");
	if (!key)
		return false;
	if (!g_hash_table_contains(objects->roots, key))
		g_hash_table_insert(objects->roots, g_strdup(key),
				    GINT_TO_POINTER(g_steal_fd(&fd)));
	*root = GPOINTER_TO_INT(g_hash_table_lookup(objects->roots, key));
	return true;
}

static size_t undeleted_length(const char *path)
{
	return strlen(path) - (g_str_has_suffix(path, DELETED) ? strlen(DELETED) : 0);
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
	file->access = image->access;
	if (fd < 0)
		fail(&file->failure, "cannot open %s as process %u maps it: %s", file->object.path,
		     image->pid, g_strerror(cause));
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
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", place);
	g_autofree char *actual = g_file_read_link(link, NULL);
	return !g_strcmp0(actual, path);
}

/* These return O_PATH descriptors, so that nothing is opened before it is known to be the file. */
static int locate_by_address(const struct image *image, const struct region *region)
{
	g_autofree char *name =
		g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, region->start, region->end);
	AUTO_CLOSE int place = open(proc_path(image->live_tid, name).text, O_PATH | O_CLOEXEC);
	if (place < 0 || !(has_inode(place, region->inode) || has_path(place, region->path)))
		return -1;
	return g_steal_fd(&place);
}

static int locate_by_path(int root, const struct region *region)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_NO_SYMLINKS | (root < 0 ? 0 : RESOLVE_IN_ROOT),
	};
	AUTO_CLOSE int place = (int)syscall(SYS_openat2, root < 0 ? AT_FDCWD : root, region->path,
					    &how, sizeof how);
	if (place < 0)
		return -1;
	if (has_inode(place, region->inode))
		return g_steal_fd(&place);
	errno = ESTALE;
	return -1;
}

static struct file *open_file(struct objects *objects, const struct image *image,
			      const struct region *region)
{
	AUTO_CLOSE int place = locate_by_address(image, region);
	if (place < 0)
		place = locate_by_path(image->access.root, region);
	struct stat stat;
	if (place < 0 || fstat(place, &stat))
		return NULL;
	if (!S_ISREG(stat.st_mode)) {
		errno = ENOEXEC;
		return NULL;
	}
	g_autofree char *key = content_key(&stat);
	struct file *file = g_hash_table_lookup(objects->by_content, key);
	if (file)
		return file;
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", place);
	int fd = open(link, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	file = add_file(objects, image, region->path, fd);
	file->stat = stat;
	if (pread(file->fd, &file->elf_class, 1, EI_CLASS) != 1)
		file->elf_class = ELFCLASSNONE;
	g_hash_table_insert(objects->by_content, g_steal_pointer(&key), file);
	return file;
}

static bool is_anonymous(const struct region *region)
{
	return !region->inode || region->path[0] != '/' ||
	       g_str_has_prefix(region->path, "/dev/zero") ||
	       g_str_has_prefix(region->path, "/anon_hugepage");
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
	if (!file)
		file = add_file(objects, image, region->path, -1);
	g_hash_table_insert(objects->by_region, key, file);
	return &file->object;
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
