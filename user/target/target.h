/*
 * The processes under observation: which they are, what they map, and when that changes.
 * Ids are those of btprof's own PID namespace, and times are CLOCK_MONOTONIC ns.
 * All calls and callbacks happen on the thread that created the target.
 */
#pragma once

#include "binary/binary.h"

enum target_kind {
	TARGET_NONE,
	TARGET_PIDS,
	TARGET_COMMAND,
	TARGET_CGROUP,
	TARGET_ALL,
};

struct target_options {
	enum target_kind kind;
	GArray *pids; /* pid_t */
	bool children;
	char **command;
	const char *cgroup;
	const char *user; /* to run the command as; NULL for the invoking user */
	bool hold;	  /* probes are wanted: hold a command's processes at each change */
};

/* A mapped file, or the vDSO. One for each inode; it lives as long as the target. */
struct object {
	uint32_t id;	  /* dense, from 1 */
	const char *path; /* as the process sees it */
};

/* The file, even if since deleted or replaced, or -1. Open for as long as an image maps it. */
int object_fd(struct object *object);
/* Keeps it open to the end. */
void object_pin(struct object *object);
/* Parsed on first use. NULL, with the cause, if it cannot be read or is no ELF for this machine. */
struct binary *object_binary(struct object *object, GError **error);

/* Executable mappings only. */
struct mapping {
	uint64_t start, end, offset;
	struct object *object; /* NULL for anonymous memory, such as JIT code */
};

/* A process from its fork or exec to its next exec or its exit. */
struct image {
	uint32_t pid;
	uint32_t serial;     /* dense, from 1; never reused, as pids are */
	uint32_t parent;     /* the serial of the image that it was forked from, or 0 */
	uint32_t live_tid;   /* pid, or another thread once the main one has exited */
	uint32_t inner_pid;  /* its pid in its own namespace */
	uint32_t generation; /* grows at each change of .mappings */
	uint64_t since;	     /* when it began; 0 if before btprof */
	uint64_t until;	     /* when it ended */
	uint64_t changed;    /* when it last began or mapped code */
	const char *name;
	struct object *executable; /* may be NULL */
	GArray *mappings;	   /* the present ones, by address */
	struct file_access access;
	bool seccomp;
	bool loading; /* the dynamic loader has yet to map what the executable needs */
	bool held;    /* it does not run until the image_changed callback returns */
	bool ended;
};

/*
 * The mapping that covered address at that time, or NULL. Holds until the next call
 * of target_poll() or target_image().
 */
const struct mapping *image_mapping_at(const struct image *image, uint64_t address, uint64_t time);
/* The image's parsed files, executable first, as struct loaded_object. The caller's array. */
GArray *image_loaded_objects(struct image *image);
/* The mapped object that object_binary() has given this for, or NULL. */
struct object *image_object_of(const struct image *image, const struct binary *binary);
bool image_read(const struct image *image, uint64_t address, void *bytes, size_t size);

struct target_listener {
	/* A new image, or new code in one. Several mappings may be told in one call. */
	void (*image_changed)(void *self, struct image *image);
	/*
	 * The image stays valid until target_forget() passes this time. One that began and ended
	 * between two polls is told of only here.
	 */
	void (*image_ended)(void *self, struct image *image, uint64_t time);
	void (*thread_ended)(void *self, uint32_t pid, uint32_t tid, uint64_t time);
	void (*thread_renamed)(void *self, uint32_t pid, uint32_t tid, const char *name);
	/* Something the user must be told, such as changes that were missed. */
	void (*note)(void *self, const char *text);
	void *self;
};

struct target;

/*
 * Checks the request and begins to watch. A command is forked but runs nothing of its own until
 * target_release(); if the target is destroyed before that, it never does.
 */
struct target *target_open(const struct target_options *options, GError **error);
/* Lets go. A released command that still runs is left running. */
void target_close(struct target *target);

/*
 * Tells the listener of every present image, and from then on of changes, inside target_poll().
 * For a command the first image is its executable at its first instruction, held. With .hold, the
 * next change is told once the loader has mapped its libraries, before any of their code runs.
 * A later call replaces the listener. Any callback may be NULL.
 */
bool target_listen(struct target *target, struct target_listener listener, GError **error);
/* Lets a command run. */
void target_release(struct target *target);
/* Ends a command that has run none of its own code yet, as when its functions do not exist. */
void target_abort(struct target *target);

/* Readable when target_poll() has urgent work. Poll at least every 100 ms regardless. */
int target_fd(const struct target *target);
void target_poll(struct target *target);
/* No record from before this time remains to be read: ended images and old mappings may go. */
void target_forget(struct target *target, uint64_t time);

/*
 * A held process can be stopped from BPF, by hold_thread() in bpf/hold.h. The target asks this
 * of each signal that could be such a stop; if the answer is true, it tells image_changed and
 * swallows the signal. The callback may be NULL.
 */
void target_on_hold(struct target *target, bool (*is_hold)(void *self, uint32_t tid), void *self);

/*
 * The image that pid had at that time, or NULL if it is not part of the target. For a time after
 * the last poll it catches up first, but the listener hears of that only at the next poll.
 */
struct image *target_image(struct target *target, uint32_t pid, uint64_t time);
/* The live images. The caller's array. */
GPtrArray *target_images(struct target *target);
/* "" if unknown. */
const char *target_thread_name(struct target *target, uint32_t pid, uint32_t tid);
const char *target_description(const struct target *target);
uint32_t target_first_pid(const struct target *target);
uint64_t target_resident_bytes(struct target *target);

/* Every process has ended (for a command: the command itself has). */
bool target_finished(const struct target *target);
/* Sends a signal to a command, unless it has ended. */
void target_signal_command(struct target *target, int signal);
/* From here on a command's processes run without waiting for target_poll(). */
void target_stop_holding(struct target *target);
/* Stops holding a command, waits for its end, and gives its status as a shell would. */
int target_wait_command(struct target *target);

struct perf_event_attr;

/*
 * Opens the perf events that cover the target and nothing else, the threads and processes that it
 * starts later included, each thread once, to run a BPF program given by its fd. Returns the
 * events' fds, which the caller closes.
 */
GArray *target_open_perf_events(struct target *target, const struct perf_event_attr *attributes,
				int program, GError **error);
/* For TARGET_CGROUP, the cgroup's directory; otherwise -1. */
int target_cgroup_fd(const struct target *target);
