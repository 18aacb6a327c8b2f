#include "record/probes.h"

#include "base/system.h"
#include "record/closers.h"
#include "record/links.h"

#include <errno.h>
#include <fcntl.h>

/* Longer than a close takes that does not have to wait. */
#define CLOSE_TIME (10 * MILLISECOND)
#define CLOSE_TIME_EACH_PROBE (MILLISECOND / 100)

struct probe_set {
	struct link_request request; /* with its own offsets and cookies */
	const struct image *image;
	GArray *fds;
};

struct image_probes {
	GPtrArray *sets;
	uint32_t ticket;
};

struct probes {
	bool multi;
	uint32_t *tickets; /* in struct shared_state */
	uint32_t latest_ticket;
	GHashTable *images; /* struct image, or NULL -> struct image_probes */
	struct closers *closers;
};

struct probes *probes_create(struct programs *programs)
{
	struct probes *probes = g_new0(struct probes, 1);
	probes->multi = programs_have_uprobe_multi(programs);
	probes->tickets = programs_state(programs)->tickets;
	probes->images = g_hash_table_new(NULL, NULL);
	probes->closers = closers_create();
	return probes;
}

void probes_destroy(struct probes *probes)
{
	if (!probes)
		return;
	probes_detach_all(probes);
	closers_destroy(probes->closers);
	g_hash_table_unref(probes->images);
	g_free(probes);
}

static void close_links(struct probes *probes, struct probe_set *set, uint64_t patience)
{
	for (guint i = 0; i < set->fds->len; i++)
		closers_add(probes->closers, g_array_index(set->fds, int, i),
			    probes->multi ? patience : 0);
	g_array_set_size(set->fds, 0);
}

static void release(struct probes *probes, struct probe_set *set)
{
	close_links(probes, set, CLOSE_TIME);
	g_array_unref(set->fds);
	g_free((void *)set->request.offsets);
	g_free((void *)set->request.cookies);
	g_free(set);
}

void probes_settle(struct probes *probes)
{
	closers_wait(probes->closers, 0);
}

static bool open_links(struct probes *probes, struct probe_set *set, GError **error)
{
	/* In a fork storm, the links of processes that have gone could take every descriptor. */
	closers_wait(probes->closers, sysconf(_SC_OPEN_MAX) / 8);
	if (links_attach(&set->request, set->fds) || errno == ESRCH)
		return true;
	if (errno == EMFILE)
		return fail(error,
			    "out of file descriptors for probes: raise `ulimit -n`, or trace "
			    "fewer functions or processes");
	if (errno == ENOENT)
		return fail(error, "this kernel shows no uprobes, so only sampling can work: mount "
				   "/sys, or boot a kernel with CONFIG_UPROBE_EVENTS=y");
	return fail_errno(error, "cannot attach probes (see btprof doctor)");
}

/* In rotation, so that a withdrawn ticket's links have long closed when it is issued again. */
static bool issue_ticket(struct probes *probes, uint32_t pid, uint32_t *ticket, GError **error)
{
	for (uint32_t tries = 1; tries < TICKETS; tries++) {
		*ticket = probes->latest_ticket = probes->latest_ticket % (TICKETS - 1) + 1;
		if (!probes->tickets[*ticket]) {
			probes->tickets[*ticket] = pid;
			return true;
		}
	}
	return fail(error, "cannot probe more than %u processes one by one: use -a", TICKETS - 1);
}

static struct image_probes *probes_of(struct probes *probes, struct image *image, GError **error)
{
	struct image_probes *own = g_hash_table_lookup(probes->images, image);
	uint32_t ticket = 0;
	if (own || (image && !issue_ticket(probes, image->pid, &ticket, error)))
		return own;
	own = g_new(struct image_probes, 1);
	*own = (struct image_probes){ g_ptr_array_new(), ticket };
	g_hash_table_insert(probes->images, image, own);
	return own;
}

static struct probe_set *attach(struct probes *probes, const struct probe_request *request,
				struct link_request link, GError **error)
{
	struct image_probes *own = probes_of(probes, request->image, error);
	if (!own)
		return NULL;
	uint32_t ticket = own->ticket;
	if (link.pid && !request->image && !issue_ticket(probes, link.pid, &ticket, error))
		return NULL;
	uint64_t *cookies = g_new(uint64_t, request->count);
	for (size_t i = 0; i < request->count; i++)
		cookies[i] = request->payloads[i] << COOKIE_PAYLOAD_SHIFT | ticket;
	link.program = bpf_program__fd(request->program);
	link.is_return = request->is_return;
	link.multi = probes->multi;
	link.count = request->image && request->image->ended ? 0 : request->count;
	link.offsets = g_memdup2(request->offsets, request->count * sizeof *request->offsets);
	link.cookies = cookies;
	link.refused = request->refused;

	struct probe_set *set = g_new(struct probe_set, 1);
	*set = (struct probe_set){ link, request->image, g_array_new(FALSE, FALSE, sizeof(int)) };
	if (!open_links(probes, set, error)) {
		release(probes, set);
		return NULL;
	}
	set->request.refused = NULL;
	g_ptr_array_add(own->sets, set);
	return set;
}

struct probe_set *probes_attach(struct probes *probes, const struct probe_request *request,
				GError **error)
{
	struct link_request link = { .file = object_fd(request->object) };
	if (request->image) {
		link.pid = request->image->pid;
		link.thread = request->image->live_tid;
	}
	return attach(probes, request, link, error);
}

struct probe_set *probes_attach_self(struct probes *probes, const struct probe_request *request,
				     GError **error)
{
	AUTO_CLOSE int file = open("/proc/self/exe", O_PATH | O_CLOEXEC);
	if (file < 0) {
		fail_errno(error, "cannot open /proc/self/exe");
		return NULL;
	}
	struct link_request link = { .file = file, .pid = getpid(), .thread = getpid() };
	return attach(probes, request, link, error);
}

bool probes_follow_image(struct probes *probes, struct image *image, GError **error)
{
	/* Breakpoints that a uprobe_multi link has put in stay in. */
	const struct image_probes *own =
		probes->multi ? NULL : g_hash_table_lookup(probes->images, image);
	for (guint i = 0; own && i < own->sets->len; i++) {
		struct probe_set *set = own->sets->pdata[i];
		if (set->request.thread == image->live_tid)
			continue;
		close_links(probes, set, CLOSE_TIME);
		set->request.thread = image->live_tid;
		if (!open_links(probes, set, error))
			return false;
	}
	return true;
}

void probes_detach(struct probes *probes, struct probe_set *set)
{
	if (!set)
		return;
	const struct image_probes *own = g_hash_table_lookup(probes->images, set->image);
	g_ptr_array_remove_fast(own->sets, set);
	release(probes, set);
}

void probes_withdraw(struct probes *probes, const struct image *image)
{
	struct image_probes *own = g_hash_table_lookup(probes->images, image);
	if (!own)
		return;
	probes->tickets[own->ticket] = 0;
	own->ticket = 0;
	for (guint i = 0; i < own->sets->len; i++)
		close_links(probes, own->sets->pdata[i], CLOSE_TIME);
}

static gboolean release_all(gpointer image, gpointer value, gpointer probes)
{
	struct image_probes *own = value;
	probes_withdraw(probes, image);
	for (guint i = 0; i < own->sets->len; i++)
		release(probes, own->sets->pdata[i]);
	g_ptr_array_unref(own->sets);
	g_free(own);
	return TRUE;
}

void probes_detach_image(struct probes *probes, const struct image *image)
{
	struct image_probes *own = g_hash_table_lookup(probes->images, image);
	if (own)
		release_all((gpointer)image, own, probes);
	g_hash_table_remove(probes->images, image);
}

/* Return probes come first. They share their places with entries, so closing them frees none. */
static void close_in_turn(gpointer image, gpointer value, gpointer context)
{
	const struct image_probes *own = value;
	struct probes *probes = context;
	uint64_t patience = CLOSE_TIME;
	for (guint i = 0; i < own->sets->len; i++) {
		struct probe_set *set = own->sets->pdata[i];
		close_links(probes, set, patience);
		patience += set->request.count * CLOSE_TIME_EACH_PROBE;
	}
}

void probes_detach_all(struct probes *probes)
{
	g_hash_table_foreach(probes->images, close_in_turn, probes);
	g_hash_table_foreach_remove(probes->images, release_all, probes);
}
