/// The entry point of `heaptally`, which finds the command and runs it.
#include "base/large_stack.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "cli/help.h"
#include "compat/front_end.h"

#include <string.h>

static int dispatch(int argc, char **argv)
{
	const struct front_end *front_end = argc ? front_end_find(basename(argv[0])) : NULL;
	if (front_end)
		return front_end->main(argc, argv);
	if (argc < 2) {
		help_print_overview(stderr);
		return STATUS_BAD_INPUT;
	}
	const char *name = argv[1];
	front_end = front_end_find(name);
	if (front_end)
		return front_end->main(argc - 1, argv + 1);
	if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0) {
		help_print_version(stdout);
		return 0;
	}
	if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
		name = "help";

	const struct command *command = NULL;
	SCOPED(error)
	struct error *err = name[0] == '-' ? error_new("a command must come before %s", name)
					   : command_require(name, &command);
	if (!err)
		return command_call(command, argv + 2);
	terminal_say("%s", error_text(err));
	fputs("See 'heaptally --help'.\n", stderr);
	return STATUS_BAD_INPUT;
}

int main(int argc, char **argv)
{
	return large_stack_call(dispatch, argc, argv);
}
