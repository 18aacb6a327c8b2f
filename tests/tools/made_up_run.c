/*
 * Exports a random event stream: awkward names, recursion, fibers, losses and every kind of cost.
 * Usage: made_up_run SEED FUNCTIONS STEPS KINDS OUTPUT...
 * KINDS has letters for what occurs: c calls, s samples, w waits, m memory, a arguments,
 * u calls whose entry was not seen.
 */
#include "../unit/stream.h"
#include "export/report.h"

#include <stdlib.h>
#include <string.h>

#define TRACKS 4
#define DEPTH_LIMIT 12
#define BLOCKS 64

static const char *const awkward_names[] = {
	"say \"hi\" \\n \\",
	"</script><img src=x onerror=\"window.hacked=1\">",
	"]]><script>window.hacked=1</script>&amp;<!--",
	"\033[31mred\033[0m\r\nnext",
	"=cmd|' /C calc'!A0",
	"bad\xff\xc0\xaf utf8",
	"a;b c 12",
	"(7) numbered",
	"twin",
	"twin",
	"std::map<int, char>::operator[](int const&)",
	" spaced ",
	"naïve→函数{x}%s%n",
	"[all]",
};

struct walker {
	uint32_t track, depth;
	uint32_t functions[DEPTH_LIMIT];
	uint32_t callers[DEPTH_LIMIT]; /* the stack above each frame */
	bool entered[DEPTH_LIMIT];
};

struct maker {
	struct stream *stream;
	GRand *random;
	const char *kinds;
	uint32_t functions;
	struct walker walkers[TRACKS];
};

static uint32_t below(struct maker *maker, uint32_t limit)
{
	return g_rand_int_range(maker->random, 0, (int)limit);
}

static bool is_traced(const struct maker *maker, uint32_t function)
{
	return strchr(maker->kinds, 'c') && function % 4;
}

static void add_functions(struct maker *maker)
{
	static const char *const objects[] = { "/bin/app", "/lib/lib\"<odd>.so", "" };
	static const char *const files[] = { "app.c", "src/<b>\"odd\".c", "", "app.py" };
	struct catalog *catalog = maker->stream->catalog;
	for (uint32_t i = 0; i < maker->functions; i++) {
		g_autofree char *plain = g_strdup_printf("module.function_%u", i);
		const char *file = files[below(maker, 4)];
		struct function function = {
			i < G_N_ELEMENTS(awkward_names) ? awkward_names[i] : plain,
			objects[below(maker, 3)], file, 10 * i,
			g_str_has_suffix(file, ".py") ? FUNCTION_PYTHON : FUNCTION_NATIVE
		};
		uint32_t id = catalog_add_function(catalog, function);
		if (is_traced(maker, id))
			catalog_add_remark(catalog, (struct remark){ "", id, REMARK_TRACED });
		for (uint32_t line = 0; i < 50 && *file && line < 4; line++)
			catalog_add_source_line(
				catalog,
				(struct source_line){ file, awkward_names[line], 10 * i + line });
	}
}

static uint32_t frame(struct maker *maker, uint32_t callers, uint32_t function)
{
	struct catalog *catalog = maker->stream->catalog;
	const struct function *described = catalog_function(catalog, function);
	uint32_t line = *described->file ? described->line + below(maker, 2) * 2 : 0;
	struct location location = { described->file, function, line };
	return catalog_add_stack(catalog, callers, catalog_add_location(catalog, location));
}

static uint32_t present_stack(struct maker *maker, const struct walker *walker)
{
	uint32_t top = walker->depth - 1;
	return walker->depth ? frame(maker, walker->callers[top], walker->functions[top]) : 0;
}

static void descend(struct maker *maker, struct walker *walker)
{
	/* A function calls few others, as in a real program, and now and then itself. */
	uint32_t caller = walker->depth ? walker->functions[walker->depth - 1] : 0;
	uint32_t function = below(maker, 20) || !caller
				    ? 1 + (caller * 4 + below(maker, 4)) % maker->functions
				    : caller;
	uint32_t stack = present_stack(maker, walker), depth = walker->depth++;
	walker->functions[depth] = function;
	walker->callers[depth] = stack;
	/* Some calls began before the probes were in. */
	walker->entered[depth] =
		is_traced(maker, function) && (!strchr(maker->kinds, 'u') || below(maker, 50));
	if (!walker->entered[depth])
		return;
	struct catalog *catalog = maker->stream->catalog;
	uint32_t site =
		stack ? catalog_add_stack(catalog, 0, catalog_stack(catalog, stack)->location) : 0;
	stream_add(maker->stream, (struct event){ EVENT_ENTER, .call = { function, site, 100 } });
	if (strchr(maker->kinds, 'a'))
		stream_add(maker->stream,
			   (struct event){ EVENT_VALUES, .values = { "text=\"</script>\"\nn=7" } });
}

static void ascend(struct maker *maker, struct walker *walker, enum exit_kind kind)
{
	walker->depth--;
	if (walker->entered[walker->depth])
		stream_add(maker->stream,
			   (struct event){ EVENT_EXIT, kind,
					   .call = { walker->functions[walker->depth], 0, 100 } });
}

static void add_cost(struct maker *maker, const struct walker *walker)
{
	char kind = maker->kinds[below(maker, strlen(maker->kinds))];
	if (!strchr("swm", kind))
		return;
	struct stream *stream = maker->stream;
	uint32_t stack = present_stack(maker, walker);
	uint64_t address = 16 + 16 * below(maker, BLOCKS);
	if (kind == 's') {
		stream->now += STREAM_PERIOD / TRACKS;
		stream_add(stream,
			   (struct event){ EVENT_SAMPLE, .sample = { stack, STREAM_PERIOD } });
	} else if (kind == 'w') {
		stream->now += 5000;
		stream_add(stream, (struct event){ EVENT_WAIT, 1 + below(maker, WAIT_KINDS - 1),
						   .wait = { stack, 4000, 1000 } });
	} else {
		stream_add(stream, (struct event){ EVENT_FREE,
						   .heap = { stack * below(maker, 2), address } });
		stream_add(stream,
			   (struct event){ EVENT_ALLOCATE,
					   .heap = { stack, address, below(maker, 9999) } });
	}
}

static void step(struct maker *maker)
{
	struct stream *stream = maker->stream;
	struct walker *walker = &maker->walkers[below(maker, TRACKS)];
	stream->track = walker->track;
	stream->now += below(maker, 1 << below(maker, 14));
	uint32_t choice = below(maker, 1000);
	if (!choice)
		stream_add(stream, (struct event){ EVENT_LOSS, LOSS_CALLS, .loss = { 2 } });
	else if (choice < 3)
		stream_add(stream,
			   (struct event){ EVENT_RESIDENT,
					   .resident = { 9000000 + below(maker, 2000000) } });
	else if (!walker->depth || (choice < 450 && walker->depth < DEPTH_LIMIT))
		descend(maker, walker);
	else if (choice < 900)
		ascend(maker, walker, below(maker, 30) ? EXIT_RETURNED : 1 + below(maker, 2));
	else
		add_cost(maker, walker);
}

static void make_run(struct maker *maker, uint32_t steps)
{
	struct catalog *catalog = maker->stream->catalog;
	const char *kinds = maker->kinds;
	struct run *run = &catalog->run;
	run->label = run->host = catalog_string(catalog, "../<i>\"label\"\\");
	run->target = run->invocation = catalog_string(catalog, awkward_names[1]);
	run->pid = 100;
	run->frequency = strchr(kinds, 's') ? 1000 : 0;
	run->features =
		(strchr(kinds, 'c') ? RUN_CALLS : 0) | (strchr(kinds, 'w') ? RUN_WAITS : 0) |
		(strchr(kinds, 'm') ? RUN_MEMORY : 0) | (strchr(kinds, 'a') ? RUN_ARGUMENTS : 0);
	add_functions(maker);
	/* The last track is a fiber of the first thread. */
	for (uint32_t i = 0; i < TRACKS; i++)
		maker->walkers[i].track = catalog_add_track(
			catalog, (struct track){ awkward_names[i], awkward_names[5], 100,
						 101 + i % (TRACKS - 1), i == TRACKS - 1 });
	while (steps--)
		step(maker);
	for (struct walker *walker = maker->walkers; walker < maker->walkers + TRACKS; walker++)
		for (maker->stream->track = walker->track; walker->depth;)
			ascend(maker, walker, EXIT_UNFINISHED);
}

static bool export(struct stream *stream, char **outputs, GError **error)
{
	g_autoptr(GPtrArray) arguments = g_ptr_array_new();
	for (; *outputs; outputs++)
		g_ptr_array_add(arguments, *outputs);
	struct report_options options = { .outputs = arguments, .quiet = true };
	g_autoptr(Report) report = report_open(&options, stream->catalog, error);
	if (!report)
		return false;
	stream_play(stream, report_sink(report));
	return report_finish(report, NULL, error);
}

int main(int argc, char **argv)
{
	if (argc < 6) {
		say("usage: made_up_run SEED FUNCTIONS STEPS KINDS OUTPUT...");
		return ERROR_USAGE;
	}
	g_autoptr(Stream) stream = stream_create();
	g_autoptr(GRand) random = g_rand_new_with_seed(strtoul(argv[1], NULL, 10));
	struct maker maker = { stream, random, argv[4], strtoul(argv[2], NULL, 10) };
	make_run(&maker, strtoul(argv[3], NULL, 10));
	g_autoptr(GError) error = NULL;
	if (export(stream, argv + 5, &error))
		return 0;
	say("%s", error->message);
	return ERROR_FAILED;
}
