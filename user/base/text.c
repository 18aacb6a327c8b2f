#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct unit {
	const char *name;
	double size;
};

static bool shows_as_itself(gunichar character)
{
	if (character == (gunichar)-1 || character == (gunichar)-2)
		return false;
	GUnicodeType type = g_unichar_type(character);
	return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
	       type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR &&
	       (character & 0xfffe) != 0xfffe;
}

char *text_printable(const char *untrusted)
{
	GString *out = g_string_sized_new(strlen(untrusted));
	for (const char *at = untrusted; *at;) {
		if (g_ascii_isprint(*at)) {
			g_string_append_c(out, *at++);
		} else if (shows_as_itself(g_utf8_get_char_validated(at, -1))) {
			const char *next = g_utf8_next_char(at);
			g_string_append_len(out, at, next - at);
			at = next;
		} else {
			g_string_append_printf(out, "\\x%02x", (unsigned char)*at++);
		}
	}
	return g_string_free(out, FALSE);
}

/* Three significant digits in the largest unit that leaves the number under 1000. */
static struct quantity scaled(double value, const struct unit *units, size_t count)
{
	size_t index = 0;
	while (index + 1 < count && fabs(value) / units[index].size >= 999.5)
		index++;
	double shown = value / units[index].size;
	int decimals = index == 0 || fabs(shown) >= 99.95 ? 0 : fabs(shown) >= 9.995 ? 1 : 2;
	struct quantity out;
	snprintf(out.text, sizeof out.text, "%.*f%s", decimals, shown, units[index].name);
	return out;
}

struct quantity text_duration(double nanoseconds)
{
	static const struct unit units[] = {
		{ " ns", 1 }, { " us", 1e3 }, { " ms", 1e6 }, { " s", 1e9 }
	};
	return scaled(nanoseconds, units, G_N_ELEMENTS(units));
}

struct quantity text_bytes(double bytes)
{
	static const struct unit units[] = {
		{ " B", 1 },	    { " KiB", 0x1p10 }, { " MiB", 0x1p20 },
		{ " GiB", 0x1p30 }, { " TiB", 0x1p40 },
	};
	return scaled(bytes, units, G_N_ELEMENTS(units));
}

struct quantity text_count(double count)
{
	static const struct unit units[] = {
		{ "", 1 }, { " k", 1e3 }, { " M", 1e6 }, { " G", 1e9 }
	};
	return scaled(count, units, G_N_ELEMENTS(units));
}

static const char *skip_spaces(const char *text)
{
	while (g_ascii_isspace(*text))
		text++;
	return text;
}

/* Reads a plain decimal number and the spaces around it. Returns NULL if there is none. */
static const char *read_number(const char *text, double *number)
{
	text = skip_spaces(text);
	char *end;
	*number = g_ascii_strtod(text, &end);
	bool plain = end > text && strspn(text, "0123456789.") >= (size_t)(end - text);
	return plain ? skip_spaces(end) : NULL;
}

static double duration_unit(const char *name, size_t length)
{
	static const struct unit units[] = {
		{ "ns", 1 },  { "us", 1e3 },  { "µs", 1e3 }, { "μs", 1e3 },   { "ms", 1e6 },
		{ "s", 1e9 }, { "sec", 1e9 }, { "m", 60e9 }, { "min", 60e9 }, { "h", 3600e9 },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (strlen(units[i].name) == length &&
		    !g_ascii_strncasecmp(name, units[i].name, length))
			return units[i].size;
	return NAN;
}

bool text_parse_duration(const char *text, uint64_t *nanoseconds, GError **error)
{
	double total = 0;
	const char *at = text;
	do {
		double number;
		bool first = at == text;
		at = read_number(at, &number);
		if (!at)
			break;
		size_t length = strcspn(at, "0123456789. \t\r\n");
		total += number * (first && !*at ? 1e9 : duration_unit(at, length));
		at = skip_spaces(at + length);
	} while (*at);
	if (!at || !(total < 0x1p62))
		return fail_usage(error,
				  "'%s' is not a duration: write a number and one of "
				  "ns, us, ms, s, m, h, as in 50ms",
				  text);
	*nanoseconds = (uint64_t)llround(total);
	return true;
}

bool text_parse_percent(const char *text, double *fraction, GError **error)
{
	double number;
	const char *rest = read_number(text, &number);
	if (!rest || *skip_spaces(rest + (*rest == '%')))
		return fail_usage(error, "'%s' is not a percentage: write it as in 10%%", text);
	*fraction = number / 100;
	return true;
}
