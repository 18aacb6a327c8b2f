/* btprof doctor: reads the settings that matter, then tries each feature in a real recording. */
#include "cli/cli.h"

#include "base/text.h"
#include "record/links.h"
#include "record/lockdown.h"

#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

/* The kernel gives the first user namespace this fixed inode number. */
#define FIRST_USER_NAMESPACE 0xEFFFFFFDU
#define AMPLE_DESCRIPTORS 16384

enum verdict {
	GOOD,
	LIMITED, /* btprof runs, but something is missing or slower */
	BAD,
};

static G_GNUC_PRINTF(4, 5) enum verdict
	show(enum verdict verdict, const char *subject, const char *fix, const char *format, ...)
{
	static const char *const words[] = { "ok", "limited", "FAILED" };
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *finding = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *printable = text_printable(finding);
	printf("%-8s %-13s %s\n", words[verdict], subject, printable);
	if (verdict != GOOD && fix)
		printf("%22s fix: %s\n", "", fix);
	fflush(stdout);
	return verdict;
}

/* An empty string if the file cannot be read. */
static char *read_setting(const char *path)
{
	char *text = NULL;
	return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : g_strdup("");
}

static gint64 read_number(const char *path)
{
	g_autofree char *text = read_setting(path);
	return g_ascii_strtoll(text, NULL, 10);
}

static bool capable(unsigned capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static enum verdict check_privileges(void)
{
	static const char fix[] = "run with sudo, or in a container with --privileged";
	struct stat namespace;
	if (!stat("/proc/self/ns/user", &namespace) && namespace.st_ino != FIRST_USER_NAMESPACE)
		return show(BAD, "privileges",
			    "run on the host, or in a container that is not rootless",
			    "capabilities inside a user namespace do not allow tracing");
	if (!capable(CAP_SYS_ADMIN) && !(capable(CAP_BPF) && capable(CAP_PERFMON)))
		return show(BAD, "privileges", fix,
			    "neither CAP_SYS_ADMIN nor CAP_BPF with CAP_PERFMON");
	if (!capable(CAP_SYS_PTRACE))
		return show(LIMITED, "privileges", fix,
			    "without CAP_SYS_PTRACE other users' processes are out of reach");
	if (!capable(CAP_DAC_READ_SEARCH) && !capable(CAP_DAC_OVERRIDE))
		return show(LIMITED, "privileges", fix,
			    "without CAP_DAC_READ_SEARCH other users' files are out of reach");
	if (!capable(CAP_SYS_ADMIN) && !capable(CAP_CHECKPOINT_RESTORE))
		return show(LIMITED, "privileges", fix,
			    "without CAP_CHECKPOINT_RESTORE deleted binaries are out of reach");
	return show(GOOD, "privileges", NULL, "enough to trace any process");
}

static enum verdict check_btf(void)
{
	if (access("/sys/kernel/btf/vmlinux", R_OK))
		return show(BAD, "BTF", "mount /sys, or boot a kernel with CONFIG_DEBUG_INFO_BTF=y",
			    "/sys/kernel/btf/vmlinux is missing");
	return show(GOOD, "BTF", NULL, "the kernel describes its own types");
}

static enum verdict check_lockdown(void)
{
	if (lockdown_forbids_tracing())
		return show(BAD, "lockdown", "boot with lockdown=integrity",
			    "confidentiality mode forbids BPF to read kernel memory");
	return show(GOOD, "lockdown", NULL, "none that forbids tracing");
}

static enum verdict check_probes(void)
{
	if (links_have_multi())
		return show(GOOD, "probes", NULL, "uprobe_multi: thousands attach at once");
	if (access("/sys/bus/event_source/devices/uprobe/type", R_OK))
		return show(LIMITED, "probes",
			    "mount /sys, or boot a kernel with CONFIG_UPROBE_EVENTS=y",
			    "no uprobes, so only sampling can work");
	return show(LIMITED, "probes", "uprobe_multi needs Linux 6.10 or 6.6.35, and privileges",
		    "a perf event each: many are slow to attach and detach");
}

static enum verdict check_perf_events(void)
{
	gint64 paranoid = read_number("/proc/sys/kernel/perf_event_paranoid");
	/* Levels above 2 are Debian's and Ubuntu's, and CAP_PERFMON may not lift them. */
	if (paranoid > 2 && !capable(CAP_SYS_ADMIN))
		return show(LIMITED, "perf events",
			    "add CAP_SYS_ADMIN, or sysctl kernel.perf_event_paranoid=2",
			    "kernel.perf_event_paranoid is %" G_GINT64_FORMAT, paranoid);
	gint64 rate = read_number("/proc/sys/kernel/perf_event_max_sample_rate");
	return show(rate >= 1000 ? GOOD : LIMITED, "perf events",
		    "sysctl kernel.perf_event_max_sample_rate=10000",
		    "up to %" G_GINT64_FORMAT " samples a second", rate);
}

static enum verdict check_kernel_names(void)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[512];
	bool shown = false;
	/* Hidden addresses read as 0, and so do a few real ones at the start. */
	while (symbols && !shown && fgets(line, sizeof line, symbols))
		shown = g_ascii_strtoull(line, NULL, 16);
	if (symbols)
		fclose(symbols);
	return show(shown ? GOOD : LIMITED, "kernel names",
		    "add CAP_SYSLOG, and sysctl kernel.kptr_restrict=1",
		    "/proc/kallsyms %s addresses", shown ? "shows" : "hides");
}

static enum verdict check_descriptors(void)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	return show(limit.rlim_max >= AMPLE_DESCRIPTORS ? GOOD : LIMITED, "open files",
		    "to trace many processes or functions, ulimit -Hn 524288", "up to %ju",
		    (uintmax_t)limit.rlim_max);
}

/* The last thing that btprof said is why it failed. */
static const char *last_message(char *said)
{
	const char *line = g_strrstr(g_strchomp(said), "btprof: ");
	return line ? line + strlen("btprof: ") : "the trial ended without a message";
}

/* Records `btprof --version` with these options. The verdict is at_worst if that fails. */
static enum verdict try_feature(const char *subject, const char *options, enum verdict at_worst)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	if (!self)
		return show(at_worst, subject, "mount /proc", "cannot read /proc/self/exe");
	g_autofree char *quoted = g_shell_quote(self);
	g_autofree char *command = g_strdup_printf("%s %s --user %u -o csv:- -- %s --version",
						   quoted, options, getuid(), quoted);
	g_autofree char *table = NULL, *said = NULL;
	g_autoptr(GError) error = NULL;
	int status;
	if (!g_spawn_command_line_sync(command, &table, &said, &status, &error))
		return show(at_worst, subject, NULL, "%s", error->message);
	if (status)
		return show(at_worst, subject, NULL, "%s", last_message(said));
	if (strstr(options, "-f main") &&
	    !g_regex_match_simple("^main,.*,[0-9]*,1,[0-9]+,", table, G_REGEX_MULTILINE, 0))
		return show(at_worst, subject, NULL, "a probe was attached but did not fire");
	return show(GOOD, subject, NULL, "a trial run worked");
}

static enum verdict try_features(void)
{
	enum verdict tracing = try_feature("tracing", "-F 0 -f main", BAD);
	try_feature("sampling", "", LIMITED);
	try_feature("--waits", "-F 0 --waits", LIMITED);
	if (tracing == GOOD) {
		try_feature("--stacks", "-F 0 -f main --stacks", LIMITED);
		try_feature("--args", "-F 0 -f main --args", LIMITED);
		try_feature("--memory", "-F 0 --memory", LIMITED);
	}
	return tracing;
}

int command_doctor(int argc, char **argv, GError **error)
{
	static const struct argp parser = {
		.doc = "Show what this machine allows, and how to fix the rest. Run it as you "
		       "would run btprof: it tries each feature on a process of its own. The exit "
		       "status is 1 if functions cannot be traced.",
	};
	static enum verdict (*const checks[])(void) = {
		check_privileges,  check_btf,	       check_lockdown,	  check_probes,
		check_perf_events, check_kernel_names, check_descriptors,
	};
	int status;
	if (!cli_parse(&parser, "btprof doctor", argc, argv, NULL, &status))
		return status;

	struct utsname system;
	uname(&system);
	printf("btprof %s on Linux %s, %s\n", BTPROF_VERSION, system.release, system.machine);
	bool blocked = false;
	for (size_t i = 0; i < G_N_ELEMENTS(checks); i++)
		blocked |= checks[i]() == BAD;
	return blocked || try_features() == BAD ? ERROR_FAILED : 0;
}
