#include "cli/cli.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>

typedef int command_function(int argc, char **argv, GError **error);

static command_function *subcommand_named(const char *name)
{
	static const struct {
		const char *name;
		command_function *run;
	} subcommands[] = {
		{ "top", command_top },		{ "report", command_report },
		{ "compare", command_compare }, { "list", command_list },
		{ "control", command_control }, { "doctor", command_doctor },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(subcommands); i++)
		if (!strcmp(name, subcommands[i].name))
			return subcommands[i].run;
	return NULL;
}

int main(int argc, char **argv)
{
	/* Characters only: numbers in every output keep the C locale's form. */
	setlocale(LC_CTYPE, "");
	g_autoptr(GError) error = NULL;
	command_function *subcommand = argc > 1 ? subcommand_named(argv[1]) : NULL;
	int status = subcommand ? subcommand(argc - 1, argv + 1, &error)
				: command_record(argc, argv, &error);
	if (!error)
		return status;
	say("%s", error->message);
	if (status)
		return status;
	return g_error_matches(error, BTPROF_ERROR, ERROR_USAGE) ? ERROR_USAGE : ERROR_FAILED;
}
