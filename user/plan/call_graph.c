#include "plan/call_graph.h"

#define DEEPEST_CLOSURE 8
#define REACH_KNOWN 128

enum closure {
	CLOSURE_UNKNOWN,
	CLOSURE_OPEN,
	CLOSURE_CLOSED,
};

/* They only compute, manage memory without throwing, or end the process. */
static const char harmless_imports[] =
	"memcpy memmove memset memcmp bcmp memchr memrchr mempcpy strlen strnlen strcmp strncmp "
	"strchr strrchr strcpy strncpy stpcpy strcat strstr strspn strcspn strcasecmp strncasecmp "
	"__memcpy_chk __memmove_chk __memset_chk sqrt sqrtf sin cos tan sincos exp log log2 log10 "
	"pow fmod floor ceil round trunc sinf cosf expf logf powf __errno_location __ctype_b_loc "
	"__ctype_tolower_loc __ctype_toupper_loc __tls_get_addr clock_gettime gettimeofday "
	"tolower toupper strtol strtoul strtoll strtoull strtod strtof wcslen wmemcpy wmemcmp "
	"__stack_chk_fail __assert_fail abort malloc calloc realloc free posix_memalign _ZdlPv "
	"_ZdlPvm _ZdaPv _ZdaPvm __cxa_guard_release __dynamic_cast "
	"_ZSt11_Hash_bytesPKvmm _ZNSt8__detail15_List_node_base7_M_hookEPS0_ "
	"_ZNSt8__detail15_List_node_base9_M_unhookEv";

bool import_is_harmless(const struct import *import)
{
	/* An import without a name is an IFUNC: a string or arithmetic routine. */
	return !import->name || is_listed(import->name, harmless_imports) ||
	       (g_str_has_prefix(import->name, "_ZSt") && strstr(import->name, "_Rb_tree_"));
}

/* A library calls the functions that it exports through its PLT. */
static struct routine *callee_in_module(const struct routine *caller, const struct call *call)
{
	if (!call->import)
		return routine_at(caller->module, call->address);
	const struct symbol *symbol =
		call->import->name ? module_symbol(caller->module, call->import->name) : NULL;
	return symbol && !(symbol->flags & SYMBOL_IFUNC)
		       ? routine_at(caller->module, symbol->address)
		       : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most DEEPEST_CLOSURE deep */
static bool is_closed(struct routine *routine, int depth)
{
	static const uint32_t opening = ROUTINE_UNDECODABLE | ROUTINE_INCOMPLETE |
					ROUTINE_CALLS_UNKNOWN | ROUTINE_WALKS_FRAMES |
					ROUTINE_LOADS_STACK | ROUTINE_CALLS_SYSTEM;
	if (!routine || depth == DEEPEST_CLOSURE)
		return false;
	if (routine->closure != CLOSURE_UNKNOWN)
		return routine->closure == CLOSURE_CLOSED;
	routine->closure = CLOSURE_OPEN; /* also the answer to a recursive call */
	if (routine->flags & opening)
		return false;
	for (size_t i = 0; i < routine->calls->len; i++) {
		const struct call *call = &g_array_index(routine->calls, struct call, i);
		bool harmless = call->import
					? import_is_harmless(call->import)
					: !g_strcmp0(call_name(routine, call), "__stack_chk_fail");
		if (!harmless && !is_closed(callee_in_module(routine, call), depth + 1))
			return false;
	}
	routine->closure = CLOSURE_CLOSED;
	return true;
}

bool routine_is_closed(struct routine *routine)
{
	return is_closed(routine, 0);
}

/* Crash reports print a backtrace, and their callers need not show that they never return. */
static bool is_way_to_crash(const struct routine *caller, const struct call *call)
{
	static const char *const words[] = { "assert", "panic", "crash", "fatal" };
	const char *name = call_name(caller, call);
	for (size_t i = 0; name && i < G_N_ELEMENTS(words); i++)
		if (strcasestr(name, words[i]))
			return true;
	return call->is_final;
}

struct visit {
	struct routine *routine;
	size_t next_call;
};

/* Tarjan's algorithm for strongly connected components, without recursion. */
struct search {
	GArray *path;
	GPtrArray *unfinished;
	uint32_t visited;
};

static void enter(struct search *search, struct routine *routine)
{
	routine->order = routine->low_order = ++search->visited;
	routine->reach = routine->flags & ROUTINE_WALKS_FRAMES ? REACH_FRAME_WALK : 0;
	g_array_append_vals(search->path, &(struct visit){ routine }, 1);
	g_ptr_array_add(search->unfinished, routine);
}

static void finish_component(struct search *search, const struct routine *root)
{
	struct routine **members = (struct routine **)search->unfinished->pdata;
	size_t first = search->unfinished->len - 1;
	uint8_t reach = members[first]->reach | REACH_KNOWN;
	while (members[first] != root)
		reach |= members[--first]->reach | REACH_ITSELF;
	for (size_t i = first; i < search->unfinished->len; i++)
		members[i]->reach = reach;
	g_ptr_array_set_size(search->unfinished, (int)first);
}

static void follow(struct search *search, struct visit *visit)
{
	struct routine *caller = visit->routine;
	const struct call *call = &g_array_index(caller->calls, struct call, visit->next_call);
	bool crashes = is_way_to_crash(caller, call);
	struct routine *callee = crashes ? NULL : callee_in_module(caller, call);
	if (callee && !callee->order) {
		enter(search, callee);
		return;
	}
	visit->next_call++;
	if (!crashes && call->import && is_listed(call->import->name, BACKTRACE_FUNCTIONS))
		caller->reach |= REACH_FRAME_WALK;
	if (call->import && is_listed(call->import->name, LONGJMP_FUNCTIONS))
		caller->reach |= REACH_LONGJMP;
	if (!callee)
		return;
	caller->reach |= (callee->reach & (REACH_FRAME_WALK | REACH_LONGJMP)) |
			 (callee == caller ? REACH_ITSELF : 0);
	if (!(callee->reach & REACH_KNOWN))
		caller->low_order = MIN(caller->low_order, callee->low_order);
}

uint8_t routine_reach(struct routine *routine)
{
	if (routine->order)
		return routine->reach;
	g_autoptr(GArray) path = g_array_new(false, false, sizeof(struct visit));
	g_autoptr(GPtrArray) unfinished = g_ptr_array_new();
	struct search search = { path, unfinished };
	enter(&search, routine);
	while (path->len) {
		struct visit *visit = &g_array_index(path, struct visit, path->len - 1);
		if (visit->next_call < visit->routine->calls->len) {
			follow(&search, visit);
			continue;
		}
		if (visit->routine->low_order == visit->routine->order)
			finish_component(&search, visit->routine);
		path->len--;
	}
	return routine->reach;
}
