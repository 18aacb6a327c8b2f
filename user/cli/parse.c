#include "cli/cli.h"

#include "base/text.h"

#include <errno.h>
#include <stdio.h>

struct parse {
	const char *usage_name;
	void *input;
};

static error_t parse_help(int key, char *argument, struct argp_state *state)
{
	const struct parse *parse = state->input;
	if (key == ARGP_KEY_INIT) {
		state->child_inputs[0] = parse->input;
		/* getopt has named a bad option by now; argp's second line adds nothing. */
		state->err_stream = NULL;
		return 0;
	}
	if (key != 'h')
		return ARGP_ERR_UNKNOWN;
	argp_help(state->root_argp, stdout, ARGP_HELP_STD_HELP, (char *)parse->usage_name);
	return CLI_ANSWERED;
}

static error_t refuse_leftover(int key, char *argument, struct argp_state *state)
{
	if (key != ARGP_KEY_ARG)
		return ARGP_ERR_UNKNOWN;
	return cli_refuse(state, "unexpected argument '%s': see --help", argument);
}

bool cli_parse(const struct argp *parser, const char *usage_name, int argc, char **argv,
	       void *input, int *status)
{
	static const struct argp_option help[] = { { "help", 'h', NULL, 0, "Show this help", -1 },
						   { 0 } };
	static const struct argp leftover = { .parser = refuse_leftover };
	const struct argp_child children[] = { { parser }, { &leftover }, { 0 } };
	const struct argp root = { .options = help, .parser = parse_help, .children = children };
	struct parse parse = { usage_name, input };

	argv[0] = "btprof"; /* getopt's messages begin with it */
	error_t result = argp_parse(&root, argc, argv, ARGP_NO_EXIT | ARGP_NO_HELP | ARGP_IN_ORDER,
				    NULL, &parse);
	*status = !result || result == CLI_ANSWERED ? 0 : ERROR_USAGE;
	return !result;
}

error_t cli_refuse(const struct argp_state *state, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	say("%s", message);
	return EINVAL;
}

error_t cli_parse_duration(const struct argp_state *state, const char *option, const char *text,
			   uint64_t *nanoseconds)
{
	g_autoptr(GError) error = NULL;
	if (text_parse_duration(text, nanoseconds, &error))
		return 0;
	return cli_refuse(state, "%s: %s", option, error->message);
}

error_t cli_parse_count(const struct argp_state *state, const char *option, const char *text,
			uint32_t least, uint32_t most, uint32_t *count)
{
	g_autofree char *digits = g_strstrip(g_strdup(text));
	guint64 value;
	if (!g_ascii_string_to_unsigned(digits, 10, least, most, &value, NULL))
		return cli_refuse(state, "%s: '%s' is not a whole number from %u to %u", option,
				  text, least, most);
	*count = value;
	return 0;
}
