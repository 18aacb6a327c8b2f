#include "record/links.h"

#include "base/system.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>

#define KERNEL_ENOTSUPP 524
#define PERF_UPROBE_IS_RETURN 1

/* The uprobe_multi form of union bpf_attr. */
struct multi_attributes {
	uint32_t program, target, attach_type, link_flags;
	uint64_t path, offsets, reference_counters, cookies;
	uint32_t count, is_return, pid, padding;
};

static int create_multi(const struct link_request *request, const char *path, size_t first,
			size_t count)
{
	struct multi_attributes attributes = {
		.program = request->program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)(request->offsets + first),
		.cookies = (uintptr_t)(request->cookies + first),
		.count = count,
		.is_return = request->is_return,
		.pid = request->pid,
	};
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof attributes);
}

bool links_have_multi(void)
{
	const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						{ .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero,
					       G_N_ELEMENTS(return_zero), &options);
	const uint64_t zero = 0;
	struct link_request request = { .program = program, .offsets = &zero, .cookies = &zero };
	/* Only a kernel that knows the link type gets as far as refusing a directory. */
	if (program < 0 || create_multi(&request, "/", 0, 1) >= 0 || errno != EBADF)
		return false;
	/* The change that mended the pid filter also made a negative pid invalid. */
	request.pid = -1;
	return create_multi(&request, "/", 0, 1) < 0 && errno == EINVAL;
}

static bool instruction_refused(void)
{
	return errno == KERNEL_ENOTSUPP || errno == EOPNOTSUPP || errno == ENOEXEC ||
	       errno == EINVAL;
}

static bool note_refusal(const struct link_request *request, size_t index)
{
	if (!instruction_refused())
		return false;
	if (request->refused)
		request->refused[index] = true;
	return true;
}

/* One refused offset fails a whole link, so a failed range is halved until the culprit is alone. */
static bool attach_multi(const struct link_request *request, const char *path, size_t first,
			 size_t count, GArray *fds)
{
	int link = create_multi(request, path, first, count);
	if (link >= 0) {
		g_array_append_val(fds, link);
		return true;
	}
	if (count == 1)
		return note_refusal(request, first);
	return instruction_refused() && attach_multi(request, path, first, count / 2, fds) &&
	       attach_multi(request, path, first + count / 2, count - count / 2, fds);
}

static bool attach_perf_events(const struct link_request *request, const char *path, GArray *fds)
{
	g_autofree char *type = NULL;
	if (!g_file_get_contents("/sys/bus/event_source/devices/uprobe/type", &type, NULL, NULL))
		return false;
	for (size_t i = 0; i < request->count; i++) {
		struct perf_event_attr attributes = {
			.size = sizeof attributes,
			.type = strtoul(type, NULL, 10),
			.config = request->is_return ? PERF_UPROBE_IS_RETURN : 0,
			.uprobe_path = (uintptr_t)path,
			.probe_offset = request->offsets[i],
		};
		int event = (int)syscall(SYS_perf_event_open, &attributes,
					 request->pid ? (int)request->thread : -1,
					 request->pid ? -1 : 0, -1, PERF_FLAG_FD_CLOEXEC);
		if (event < 0 && note_refusal(request, i))
			continue;
		if (event < 0)
			return false;
		if (request->multi) {
			g_array_append_val(fds, event);
			continue;
		}
		LIBBPF_OPTS(bpf_link_create_opts, options,
			    .perf_event.bpf_cookie = request->cookies[i]);
		int link = bpf_link_create(request->program, event, BPF_PERF_EVENT, &options);
		close(event); /* the link holds it */
		if (link < 0) {
			errno = -link;
			return false;
		}
		g_array_append_val(fds, link);
	}
	return true;
}

bool links_attach(const struct link_request *request, GArray *fds)
{
	struct fd_path file = fd_path(request->file);
	const char *path = file.text;
	if (!request->count)
		return true;
	if (!request->multi)
		return attach_perf_events(request, path, fds);
	if (!attach_multi(request, path, 0, request->count, fds))
		return false;
	/*
	 * A link finds the address space through the main thread. Once that has exited, the link
	 * still runs its program, but perf events on a live thread must put the breakpoints in.
	 */
	return request->thread == request->pid || attach_perf_events(request, path, fds);
}
