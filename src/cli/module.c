/// `heaptally module`: builds a tracker from a description.
#include "base/file.h"
#include "base/memory.h"
#include "base/quote.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "cli/module/description.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

struct module_settings {
	const char *output;
	bool source;
};

/// $CC and the flags are split at blanks, as make's users expect, but no shell sees them.
static void add_words(struct text_list *arguments, char *words)
{
	for (char *word; (word = strsep(&words, " \t\n"));)
		if (*word)
			array_add(arguments, word);
}

static char *copy_variable(const char *name, const char *otherwise)
{
	const char *value = getenv(name);
	return string_copy(value && value[strspn(value, " \t\n")] ? value : otherwise);
}

static struct error *run_compiler(char *const *arguments, int source_fd, const char *path)
{
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, source_fd, STDIN_FILENO);
	pid_t pid;
	int status = 0, failure = posix_spawnp(&pid, arguments[0], &actions, NULL, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (failure)
		return error_from_errno(failure, "cannot run the C compiler '%s', which CC can name",
					arguments[0]);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || status)
		return error_new(
			"%s did not compile. A type needs 'include = HEADER' under [module], and a call "
			"in an expression needs 'library = NAME'",
			path);
	return NULL;
}

/// Headers are looked for beside the description too.
static struct error *compile(const struct description *description, const char *output)
{
	SCOPED(file) FILE *source = fdopen(memfd_create("tracker.c", MFD_CLOEXEC), "w+");
	SCOPED(memory) char *command = realpath("/proc/self/exe", NULL);
	SCOPED(memory) char *folder = realpath(description->path, NULL);
	if (!source || !command)
		return error_from_errno(errno, "cannot prepare the source");
	description_write_source(description, source);
	rewind(source);
	*strrchr(command, '/') = '\0';
	if (folder)
		strrchr(folder, '/')[1] = '\0';

	SCOPED(memory) char *headers = string_format("%s/../include", command);
	SCOPED(memory) char *compiler = copy_variable("CC", "cc"), *flags = copy_variable("CFLAGS", "");
	SCOPED(memory) char *link_flags = copy_variable("LDFLAGS", "");
	SCOPED(array) struct text_list arguments = { 0 };
	const char *const fixed[] = { "-shared",
				      "-fPIC",
				      "-O2",
				      "-fasynchronous-unwind-tables",
				      "-Werror=implicit-function-declaration",
				      "-Werror=int-conversion",
				      "-Wl,-z,defs",
				      "-I",
				      headers,
				      "-I",
				      folder ? folder : ".",
				      "-o",
				      output,
				      "-x",
				      "c",
				      "-",
				      "-x",
				      "none" };
	add_words(&arguments, compiler);
	add_words(&arguments, flags);
	for (size_t i = 0; i < LENGTH(fixed); i++)
		array_add(&arguments, fixed[i]);
	add_words(&arguments, link_flags);
	ARRAY_EACH(library, &description->libraries) {
		array_add(&arguments, "-l");
		array_add(&arguments, library->text);
	}
	array_add(&arguments, NULL);
	return run_compiler((char *const *)arguments.items, fileno(source), description->path);
}

static struct error *build(struct invocation *call)
{
	const struct module_settings *settings = call->settings;
	SCOPED(description) struct description description = { .path = call->operands[0] };
	if (settings->source && settings->output)
		return error_new("--source prints to standard output, so it takes no -o");
	TRY(description_load(&description));
	if (settings->source) {
		description_write_source(&description, stdout);
		return NULL;
	}
	const char *name = settings->output ? settings->output : description.name.text;
	SCOPED(memory)
	char *output =
		string_format("%s%s%s", strchr(name, '/') ? "" : "./", name, settings->output ? "" : ".so");
	if (file_descriptor_named(output) >= 0)
		return error_new("the compiler needs a file to write, so -o cannot be %s", output);
	TRY(file_uses_write(&call->files, "-o", output));
	TRY(compile(&description, output));
	SCOPED(memory) char *quoted = shell_join((char *[]){ output, NULL });
	terminal_say("built %s. Next: heaptally run --track %s -- COMMAND", output, quoted);
	return NULL;
}

static const struct option_spec options[] = {
	{ "output", 'o', "FILE", "where the tracker goes (default: NAME.so)", OPTION_TEXT,
	  offsetof(struct module_settings, output), .file = FILE_WRITTEN },
	{ "source", 0, NULL, "print its C source, and compile nothing", OPTION_FLAG,
	  offsetof(struct module_settings, source) },
	{ 0 },
};
static const struct option_group group = { .options = options };
static const struct option_use groups[] = { { &group, 0 }, { 0 } };

const struct command module_command = {
	.name = "module",
	.summary = "Build a tracker for a library's own resources from a description",
	.operands = "FILE",
	.description =
		"FILE names the functions that create and release a resource:\n\n"
		"  [module]\n"
		"  name = connection\n"
		"  [create]\n"
		"  function = void *pool_get(const char *host)\n"
		"  text = host\n"
		"  [release]\n"
		"  function = void pool_put(void *connection)\n\n"
		"Files for sp-rtrace's rtrace-module-gen are read too. The compiler is $CC, with $CFLAGS "
		"and $LDFLAGS.",
	.examples = "heaptally module connection.ini\n"
		    "heaptally run --track memory,./connection.so -- ./server\n",
	.groups = groups,
	.settings_size = sizeof(struct module_settings),
	.min_operands = 1,
	.max_operands = 1,
	.reads_operands = true,
	.run = build,
};
