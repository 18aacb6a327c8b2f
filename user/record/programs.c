#include "record/programs.h"

#include "base/system.h"
#include "identity.skel.h"
#include "record/links.h"
#include "record/lockdown.h"
#include "record/rings.h"
#include "record/shared_maps.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* The kernel gives the first PID namespace this fixed inode number. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

/* With fewer, libbpf can take a failed open for a missing kernel feature. */
#define FEWEST_DESCRIPTORS 128

struct programs {
	GHashTable *shared; /* map name -> fd */
	struct shared_state *state;
	struct rings *rings;
	bool multi;
	struct background_load {
		GThread *thread;
		struct bpf_object_skeleton *skeleton;
		const char *feature;
	} background;
};

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_WARN ? vfprintf(stderr, format, arguments) : 0;
}

static void close_shared(gpointer fd)
{
	close(GPOINTER_TO_INT(fd));
}

static bool create_state(struct programs *programs, GError **error)
{
	programs->state =
		shared_memory_create(programs, "shared_state", sizeof *programs->state, 1);
	if (!programs->state && errno == EPERM)
		return fail(error,
			    "no privileges to load BPF programs: run btprof with sudo, or see "
			    "btprof doctor");
	return programs->state || fail_errno(error, "cannot create a BPF map (see btprof doctor)");
}

static bool find_pid_namespace(struct programs *programs, GError **error)
{
	struct stat namespace;
	if (stat("/proc/self/ns/pid", &namespace))
		return fail_errno(
			error,
			"cannot read /proc/self/ns/pid (mount /proc for this PID namespace)");
	programs->state->pid_namespace = namespace.st_ino;
	programs->state->own_pid = getpid();
	if (namespace.st_ino == FIRST_PID_NAMESPACE)
		return true;

	struct identity_bpf *identity = identity_bpf__open();
	LIBBPF_OPTS(bpf_test_run_opts, run);
	bool found = programs_load(programs, identity ? identity->skeleton : NULL,
				   "running in a PID namespace", error);
	if (found && bpf_prog_test_run_opts(bpf_program__fd(identity->progs.pid_level), &run))
		found = fail_errno(error, "cannot find the depth of this PID namespace");
	programs->state->pid_level = run.retval;
	identity_bpf__destroy(identity);
	return found;
}

static bool set_up(struct programs *programs, GError **error)
{
	struct rlimit descriptors;
	if (!getrlimit(RLIMIT_NOFILE, &descriptors) && descriptors.rlim_cur < FEWEST_DESCRIPTORS)
		return fail(error, "too few file descriptors: raise `ulimit -n` to %d or more",
			    FEWEST_DESCRIPTORS);
	if (!create_state(programs, error) || !programs->state)
		return false;
	programs->rings = rings_create(error);
	if (!programs->rings)
		return false;
	programs_share(programs, "shared_rings", rings_map_fd(programs->rings));
	programs->state->ring_mask = rings_count(programs->rings) - 1;
	programs->state->wakeup_bytes = rings_size(programs->rings) / 4;
	programs->multi = !g_getenv("BTPROF_NO_UPROBE_MULTI") && links_have_multi();
	return find_pid_namespace(programs, error);
}

struct programs *programs_create(GError **error)
{
	libbpf_set_print(g_getenv("BTPROF_DEBUG") ? print_libbpf : NULL);
	struct programs *programs = g_new0(struct programs, 1);
	programs->shared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_shared);
	if (set_up(programs, error))
		return programs;
	programs_destroy(programs);
	return NULL;
}

void programs_destroy(struct programs *programs)
{
	if (!programs)
		return;
	rings_destroy(programs->rings);
	if (programs->state)
		munmap(programs->state, sizeof *programs->state);
	g_hash_table_unref(programs->shared);
	g_free(programs);
}

static bool fail_loading(const char *feature, GError **error)
{
	if (errno == EPERM)
		return fail(error,
			    "no privileges to load the BPF programs for %s: run btprof with "
			    "sudo, or see btprof doctor",
			    feature);
	const char *cause = g_strerror(errno);
	if (access("/sys/kernel/btf/vmlinux", R_OK))
		return fail(error,
			    "/sys/kernel/btf/vmlinux is missing: mount /sys, or boot a kernel "
			    "with CONFIG_DEBUG_INFO_BTF=y");
	if (lockdown_forbids_tracing())
		return fail(error, "kernel lockdown forbids BPF to read kernel memory: boot with "
				   "lockdown=integrity");
	return fail(error,
		    "this kernel cannot load the BPF programs for %s (%s): see btprof doctor, "
		    "or set BTPROF_DEBUG=1 for the kernel's reasons",
		    feature, cause);
}

/* -1 if no loaded object has a map of that name. */
static int shared_fd(const struct programs *programs, const char *name)
{
	gpointer fd;
	return g_hash_table_lookup_extended(programs->shared, name, NULL, &fd) ? GPOINTER_TO_INT(fd)
									       : -1;
}

static bool prepare(const struct programs *programs, struct bpf_object_skeleton *skeleton)
{
	if (!skeleton)
		return false;
	struct bpf_program *program;
	bpf_object__for_each_program(program, *skeleton->obj)
		if (programs->multi &&
		    g_str_has_prefix(bpf_program__section_name(program), "uprobe"))
			bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);

	struct bpf_map *map;
	bpf_object__for_each_map(map, *skeleton->obj) {
		int fd = shared_fd(programs, bpf_map__name(map));
		if (fd >= 0 && bpf_map__reuse_fd(map, fd))
			return false;
	}
	return true;
}

static void share_new_maps(struct programs *programs, const struct bpf_object_skeleton *skeleton)
{
	struct bpf_map *map;
	bpf_object__for_each_map(map, *skeleton->obj) {
		const char *name = bpf_map__name(map);
		if (g_str_has_prefix(name, "shared_") && bpf_map__fd(map) >= 0 &&
		    shared_fd(programs, name) < 0)
			programs_share(programs, name, bpf_map__fd(map));
	}
}

bool programs_load(struct programs *programs, struct bpf_object_skeleton *skeleton,
		   const char *feature, GError **error)
{
	if (!prepare(programs, skeleton) || bpf_object__load_skeleton(skeleton))
		return fail_loading(feature, error);
	share_new_maps(programs, skeleton);
	return true;
}

static gpointer load_in_background(gpointer skeleton)
{
	return GINT_TO_POINTER(-bpf_object__load_skeleton(skeleton));
}

bool programs_begin_load(struct programs *programs, struct bpf_object_skeleton *skeleton,
			 const char *feature, GError **error)
{
	if (!prepare(programs, skeleton))
		return fail_loading(feature, error);
	GThread *thread = g_thread_try_new("btprof-load", load_in_background, skeleton, error);
	programs->background = (struct background_load){ thread, skeleton, feature };
	return thread;
}

bool programs_finish_load(struct programs *programs, GError **error)
{
	struct background_load *load = &programs->background;
	if (!load->thread)
		return true;
	errno = GPOINTER_TO_INT(g_thread_join(g_steal_pointer(&load->thread)));
	if (errno)
		return fail_loading(load->feature, error);
	share_new_maps(programs, load->skeleton);
	return true;
}

void programs_share(struct programs *programs, const char *name, int fd)
{
	g_hash_table_insert(programs->shared, g_strdup(name),
			    GINT_TO_POINTER(fcntl(fd, F_DUPFD_CLOEXEC, 0)));
}

struct shared_state *programs_state(const struct programs *programs)
{
	return programs->state;
}

struct rings *programs_rings(const struct programs *programs)
{
	return programs->rings;
}

bool programs_have_uprobe_multi(const struct programs *programs)
{
	return programs->multi;
}
