#include "record/probes.h"

#include "base/system.h"
#include "record/links.h"

#include <errno.h>
#include <fcntl.h>

/* Closing a link waits for a grace period, and closers that run together share one. */
#define CLOSERS 128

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
	GThreadPool *closers;
	GMutex lock;
	GCond closed;
	size_t closing;
};

static void close_link(gpointer fd, gpointer data)
{
	struct probes *probes = data;
	close(GPOINTER_TO_INT(fd));
	g_mutex_lock(&probes->lock);
	probes->closing--;
	g_cond_broadcast(&probes->closed);
	g_mutex_unlock(&probes->lock);
}

struct probes *probes_create(struct programs *programs)
{
	struct probes *probes = g_new0(struct probes, 1);
	probes->multi = programs_have_uprobe_multi(programs);
	probes->tickets = programs_state(programs)->tickets;
	probes->images = g_hash_table_new(NULL, NULL);
	probes->closers = g_thread_pool_new(close_link, probes, CLOSERS, FALSE, NULL);
	g_mutex_init(&probes->lock);
	g_cond_init(&probes->closed);
	return probes;
}

void probes_destroy(struct probes *probes)
{
	if (!probes)
		return;
	probes_detach_all(probes);
	g_thread_pool_free(probes->closers, FALSE, TRUE);
	g_hash_table_unref(probes->images);
	g_mutex_clear(&probes->lock);
	g_cond_clear(&probes->closed);
	g_free(probes);
}

static void close_links(struct probes *probes, struct probe_set *set)
{
	g_mutex_lock(&probes->lock);
	probes->closing += set->fds->len;
	g_mutex_unlock(&probes->lock);
	for (guint i = 0; i < set->fds->len; i++)
		g_thread_pool_push(probes->closers,
				   GINT_TO_POINTER(g_array_index(set->fds, int, i)), NULL);
	g_array_set_size(set->fds, 0);
}

static void release(struct probes *probes, struct probe_set *set)
{
	close_links(probes, set);
	g_array_unref(set->fds);
	g_free((void *)set->request.offsets);
	g_free((void *)set->request.cookies);
	g_free(set);
}

static void wait_for_closers(struct probes *probes, size_t left_open)
{
	g_mutex_lock(&probes->lock);
	while (probes->closing > left_open)
		g_cond_wait(&probes->closed, &probes->lock);
	g_mutex_unlock(&probes->lock);
}

void probes_settle(struct probes *probes)
{
	wait_for_closers(probes, 0);
}

static bool open_links(struct probes *probes, struct probe_set *set, GError **error)
{
	/* In a fork storm, the links of processes that have gone could take every descriptor. */
	wait_for_closers(probes, sysconf(_SC_OPEN_MAX) / 8);
	if (links_attach(&set->request, set->fds) || errno == ESRCH)
		return true;
	if (errno == EMFILE)
		return fail(error,
			    "out of file descriptors for probes: raise `ulimit -n`, or trace "
			    "fewer functions or processes");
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

bool probes_attach_self(struct probes *probes, const struct probe_request *request, GError **error)
{
	AUTO_CLOSE int file = open("/proc/self/exe", O_PATH | O_CLOEXEC);
	if (file < 0)
		return fail_errno(error, "cannot open /proc/self/exe");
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
		close_links(probes, set);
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
		close_links(probes, own->sets->pdata[i]);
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

void probes_detach_all(struct probes *probes)
{
	g_hash_table_foreach_remove(probes->images, release_all, probes);
}
