/// Usage: manuals FOLDER. Writes the files there, under the names that they are installed by.
#include "manuals.h"

#include "base/memory.h"

#include <errno.h>

static struct error *write_file(const char *folder, const char *name, void (*write)(FILE *),
				const struct command *command)
{
	SCOPED(memory) char *path = string_format("%s/%s", folder, name);
	SCOPED(file) FILE *out = fopen(path, "w");
	if (out && command)
		write_command_page(out, command);
	else if (out)
		write(out);
	return out && fflush(out) == 0 ? NULL : error_from_errno(errno, "cannot write %s", path);
}

static struct error *write_all(const char *folder)
{
	TRY(write_file(folder, "heaptally", write_bash_completion, NULL));
	TRY(write_file(folder, "_heaptally", write_zsh_completion, NULL));
	TRY(write_file(folder, "heaptally.fish", write_fish_completion, NULL));
	TRY(write_file(folder, "heaptally.1", write_overview_page, NULL));
	COMMANDS_EACH(command) {
		SCOPED(memory) char *name = string_format("heaptally-%s.1", command->name);
		TRY(write_file(folder, name, NULL, command));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	SCOPED(error) struct error *err = argc == 2 ? write_all(argv[1]) : error_new("usage: manuals FOLDER");
	if (err)
		fprintf(stderr, "%s\n", error_text(err));
	return err != NULL;
}
