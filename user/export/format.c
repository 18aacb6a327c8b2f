#include "export/format.h"

#include "export/output_path.h"

static const struct format *const formats[] = {
	&capture_format, &csv_format,	 &text_format,	     &table_json_format, &trace_format,
	&html_format,	 &pstats_format, &pprof_format,	     &folded_format,	 &flame_format,
	&dot_format,	 &png_format,	 &prometheus_format, &pdf_format,	 &callgrind_format,
};

/* A format answers to its name and to its extensions: "flame:", "svg:". */
static bool answers_to(const struct format *format, const char *name)
{
	for (const char *const *pattern = format->file_patterns; *pattern; pattern++)
		if (g_str_has_prefix(*pattern, "*.") && !strcmp(*pattern + 2, name))
			return true;
	return !strcmp(format->name, name);
}

static const struct format *format_named(const char *name, size_t length)
{
	g_autofree char *lower = g_ascii_strdown(name, (gssize)length);
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (answers_to(formats[i], lower))
			return formats[i];
	return NULL;
}

static const struct format *format_of_file(const char *lower_name)
{
	g_autofree char *plain = g_strdup(lower_name);
	if (g_str_has_suffix(plain, ".gz"))
		*strrchr(plain, '.') = '\0';
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		for (const char *const *glob = formats[i]->file_patterns; *glob; glob++)
			if (g_pattern_match_simple(*glob, lower_name) ||
			    g_pattern_match_simple(*glob, plain))
				return formats[i];
	return NULL;
}

static bool refuse_unknown(const char *argument, GError **error)
{
	g_autoptr(GString) endings = g_string_new(NULL);
	g_autoptr(GString) names = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		if (formats[i]->file_patterns[0])
			g_string_append_printf(endings, " %s", formats[i]->file_patterns[0] + 1);
		g_string_append_printf(names, " %s", formats[i]->name);
	}
	return fail_usage(error,
			  "unknown format for '%s': end the name with one of%s, "
			  "or write FORMAT:FILE with one of%s",
			  argument, endings->str, names->str);
}

bool destination_parse(const char *argument, struct destination *destination, GError **error)
{
	const char *colon = strchr(argument, ':');
	const struct format *format = colon ? format_named(argument, colon - argument) : NULL;
	const char *path = format ? colon + 1 : argument;
	if (format && !*path)
		return fail_usage(error, "'%s' names no file: add one, or - for standard output",
				  argument);
	g_autofree char *name = g_path_get_basename(path);
	g_autofree char *lower = g_ascii_strdown(name, -1);
	format = format ? format : format_of_file(lower);
	if (!format && !strcmp(path, "-"))
		return fail_usage(error, "standard output needs a format, as in csv:- or folded:-");
	if (!format)
		return refuse_unknown(argument, error);
	bool gzip = g_str_has_suffix(lower, ".gz");
	if (gzip && format == &capture_format)
		return fail_usage(error, "a capture is compressed already: drop the .gz from '%s'",
				  path);
	*destination = (struct destination){ format, path, gzip || format->gzip };
	return true;
}

bool destination_check(const struct destination *destination, GError **error)
{
	if (destination->format->check && !destination->format->check(error))
		return false;
	return output_place_check(destination->path, error);
}

char *destination_path(const struct destination *destination, const struct run *run,
		       int64_t wall_time)
{
	g_autofree char *label = output_name_part(*run->label ? run->label : "run");
	g_autofree char *pid = g_strdup_printf("%u", run->pid);
	g_autofree char *time = output_name_time(wall_time);
	const struct {
		const char *placeholder, *value;
	} fields[] = { { "{label}", label }, { "{pid}", pid }, { "{time}", time } };

	/* One pass, so that a label which holds "{pid}" stays as it is. */
	GString *path = g_string_new(NULL);
	for (const char *at = destination->path; *at;) {
		size_t i = 0;
		while (i < G_N_ELEMENTS(fields) &&
		       g_ascii_strncasecmp(at, fields[i].placeholder,
					   strlen(fields[i].placeholder)))
			i++;
		if (i < G_N_ELEMENTS(fields)) {
			g_string_append(path, fields[i].value);
			at += strlen(fields[i].placeholder);
		} else {
			g_string_append_c(path, *at++);
		}
	}
	return g_string_free(path, FALSE);
}

struct output *destination_open(const struct destination *destination, const struct run *run,
				int64_t wall_time, GError **error)
{
	g_autofree char *path = destination_path(destination, run, wall_time);
	return output_open(path, destination->gzip, error);
}
