/* Patterns and binaries in, probe sites and reasons out. Nothing here needs root or a process. */
#pragma once

#include "binary/binary.h"
#include "site.h"

/* The list that a pattern came from. */
enum pattern_role {
	ROLE_TRACE = 1,	  /* -f */
	ROLE_EXCLUDE = 2, /* -x */
	ROLE_WITHIN = 4,  /* --within: traced too */
	ROLE_LINES = 8,	  /* --lines: traced too */
	ROLE_HITS = 16,	  /* --lines with --hits: its lines get SITE_HIT probes */
};

/* [ALIAS=][OBJECT:]NAME */
struct pattern {
	char *text; /* as typed */
	char *alias, *object, *name;
	char *resolved_object; /* the file or command that OBJECT names here, or NULL */
	uint32_t roles;
	bool is_glob;
	bool is_python; /* OBJECT is "py": the planner leaves it alone */
};

GPtrArray *patterns_create(void); /* of struct pattern */
/* Adds the items of a comma-separated LIST. */
bool patterns_add(GPtrArray *patterns, const char *list, uint32_t roles, GError **error);
/* A name also matches without its parameter list, or without any decoration. */
bool pattern_matches_name(const struct pattern *pattern, const char *name);
/* True also if the pattern has no OBJECT. */
bool pattern_matches_object(const struct pattern *pattern, const char *path);
/* libssl.so.3 answers to "libssl.so" and "libssl" too; libc-2.31.so to "libc". */
bool file_answers_to(const char *path, const char *name);
static inline bool is_word_character(char character)
{
	return g_ascii_isalnum(character) || character == '_';
}

/* "int ns::max<int>(int, int)" gives "ns::max". Free with g_free. */
char *name_without_decoration(const char *name);

enum site_kind {
	/* Runs once a call, or also once after each SITE_LOOP. */
	SITE_ENTRY,
	/* A uretprobe. Here the return address is where the kernel looks for it. */
	SITE_RETURN,
	/*
	 * The frame is about to return. It ends every traced call that has this frame, so an exit
	 * of a function that is tail-called ends its callers too.
	 */
	SITE_EXIT,
	/* The frame jumps to code whose return no probe will see. */
	SITE_ESCAPE,
	/*
	 * A jump back to the entry, or a jump or call to the function's own .part: its next
	 * SITE_ENTRY is no new call. Follows a SITE_ENTRY that has the same address.
	 */
	SITE_LOOP,
	/* An exception, panic or longjmp has landed: frames below sp + frame_offset are gone. */
	SITE_UNWOUND,
	/* Before and after a switch loads sp. A stack resumes within 256 bytes of its sp. */
	SITE_SUSPEND,
	SITE_RESUME,
	/* One execution of .file and .line. */
	SITE_HIT,
};

/* The frame offset of a site at which all calls on the stack are over. */
#define BEYOND_EVERY_FRAME INT32_MAX

#define RESULT_REGISTER_LIMIT 16

struct site {
	struct binary *binary; /* a tail call's exits may lie in another object */
	uint64_t address;
	/* sp + this is the frame: the value that sp had at the function's first instruction. */
	int32_t frame_offset;

	uint8_t kind;
	uint8_t condition;	 /* enum site_condition: the site counts only when it holds */
	uint8_t result_register; /* at a SITE_EXIT; other than 0 only for .result_anywhere */
	bool emulated;		 /* the kernel need not single-step this instruction */
	bool goroutine; /* Go code with g in its register: frames are paired by goroutine */
	const char *file;
	uint32_t line;
};

enum return_method {
	METHOD_URETPROBE,
	METHOD_EXITS,
	METHOD_COUNT_ONLY, /* entries are counted, but no end can be seen */
	METHOD_NONE,	   /* cannot be probed at all; has no sites */
};

/* What its code shows of a function's own time. */
enum brevity {
	BREVITY_UNKNOWN,
	BREVITY_STRAIGHT, /* a few instructions with no branch: nanoseconds, unless one faults */
	BREVITY_CERTAIN,  /* the same, and none can fault */
};

/* One copy of a function's code. Clones and versions are several plans with one .source. */
struct function_plan {
	struct binary *binary;
	uint64_t address;
	struct source_function source;
	const char *alias; /* the name to show: ALIAS, or the name asked for if not source.name */
	uint32_t roles;
	bool named_in_full; /* matched by a pattern that is no glob */
	bool tail_calls;    /* it may leave by a jump to another function */
	enum return_method method;
	enum brevity brevity; /* set only where a single step lies between its two timestamps */
	const char *reason;   /* why this method, for `btprof list` */
	const char *note;     /* what the row must say, or NULL */
	GArray *sites;	      /* struct site */
};

/* What the planner may know of a process. For a lone file: one object and no .read. */
struct process_view {
	const struct loaded_object *objects; /* the executable first */
	size_t count;
	bool uretprobes_fatal; /* a seccomp filter, on a kernel that then kills at a uretprobe */
	bool loading;	       /* the dynamic loader has yet to map what the executable needs */
	bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
	void *context;
};

struct plan {
	/*
	 * struct function_plan, owned by the planner. While a function's plan stays the same, so
	 * does its pointer, across calls and across processes.
	 */
	GPtrArray *functions;
	/* struct site: the SITE_UNWOUND, SITE_SUSPEND and SITE_RESUME that those functions need. */
	GArray *stack_sites;
	/* An IFUNC is not resolved yet: plan again once the process has reached one of these. */
	GArray *replan_sites;
};

struct planner_options {
	bool entry_at_start; /* argument registers must be untouched at SITE_ENTRY and SITE_EXIT */
	bool first_argument_only; /* with entry_at_start: the other arguments are not needed */
	bool result_anywhere; /* with it too: the result is one word, and any register will do */
	bool no_uretprobes;
	/* The functions are known not to throw, be cancelled, recurse or read the stack. */
	bool never_unwound;
	bool names_only; /* match, but read no code: every method is METHOD_NONE */
};

struct planner;

/* Keeps a reference to patterns. Binaries must outlive the planner. */
struct planner *planner_create(GPtrArray *patterns, struct planner_options options);
void planner_destroy(struct planner *planner);

/*
 * Called again whenever the process maps more code; quick when it has seen the same objects. The
 * plan's arrays are the caller's to change.
 */
struct plan *planner_plan(struct planner *planner, const struct process_view *process);
void plan_destroy(struct plan *plan);

/* The sites of the function at address, as if its binary were alone. The caller's array. */
GArray *plan_sites_of(struct binary *binary, uint64_t address, struct planner_options options);

/*
 * Fails, with near names or the remedy, if a pattern has matched nothing in any plan so far.
 * Unless final, a pattern whose OBJECT has not been seen is still waited for.
 */
bool planner_check_matched(struct planner *planner, bool final, GError **error);
