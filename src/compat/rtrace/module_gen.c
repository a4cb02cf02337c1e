/// `rtrace-module-gen`: `heaptally module --source` by another command line, or else the user's own template.
#include "base/memory.h"
#include "compat/front_end.h"
#include "compat/rtrace/commands.h"
#include "compat/rtrace/tool.h"
#include "open/lines.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>
#include <sys/wait.h>

#define EXPANDER "sp-rtrace/expand_template.py"

static const char help[] =
	"Usage: rtrace-module-gen -c CONFIG [-t TEMPLATE] [-o FILE]\n\n"
	"Writes the C source of a module for sp-rtrace -e. 'heaptally module CONFIG' compiles it too.\n\n"
	"  -c, --config FILE     the module's description\n"
	"  -o, --out FILE        the source (default: standard output)\n"
	"  -t, --template FILE   a template of your own (default: standard input, or the built-in one)\n";

static const struct option long_options[] = {
	{ "config", 1, NULL, 'c' },
	{ "out", 1, NULL, 'o' },
	{ "template", 1, NULL, 't' },
	{ "help", 0, NULL, 'h' },
	{ 0 },
};

/// Gives NULL where the built-in template is to be used: for none, and for one that needs sp-rtrace's
/// internals.
static struct error *open_template(const char *path, FILE **out)
{
	if (!path && isatty(STDIN_FILENO))
		return NULL;
	SCOPED(file) FILE *template = NULL;
	TRY(input_open(path, &template));
	SCOPED(array) struct buffer room = { 0 };
	bool is_empty = true;
	for (const char *line; (line = line_read(template, &room)); is_empty = false) {
		if (strstr(line, "include") &&
		    (strstr(line, "sp_rtrace_module.h") || strstr(line, "sp_rtrace_main.h"))) {
			tool_warn("the template needs sp-rtrace's own tracer, so the built-in one is used");
			return NULL;
		}
	}
	if (!is_empty)
		*out = TAKE(template);
	return NULL;
}

/// Returns only if it fails.
static struct error *become_generator(const char *config, const char *template_name, FILE *template)
{
	if (!template)
		return front_end_exec((const char *[]){ "module", "--source", "--", config, NULL });
	SCOPED(memory) char *script = tool_find_library(EXPANDER);
	if (!script)
		return error_new("this installation lacks " EXPANDER);
	dup2(fileno(template), STDIN_FILENO);
	lseek(STDIN_FILENO, 0, SEEK_SET);
	execlp("python3", "python3", "-I", script, config, template_name, NULL);
	return error_from_errno(errno, "cannot run python3, which a template of your own needs");
}

static struct error *write_source(const char *config, const char *template_path, FILE *source)
{
	SCOPED(file) FILE *template = NULL;
	TRY(open_template(template_path, &template));
	pid_t pid = fork();
	if (pid < 0)
		return error_from_errno(errno, "cannot start a process");
	if (pid == 0) {
		dup2(fileno(source), STDOUT_FILENO);
		_exit(tool_finish(become_generator(config, template_path ? template_path : "standard input",
						   template)));
	}
	int status = 0;
	if (waitpid(pid, &status, 0) < 0 || status)
		return error_new("no source was made from %s", config);
	rewind(source);
	return NULL;
}

static struct error *generate(int argc, char **argv)
{
	const char *config = NULL, *output = NULL, *template_path = NULL;
	for (int letter; (letter = getopt_long(argc, argv, ":c:o:t:h", long_options, NULL)) != -1;) {
		if (letter == 'c')
			config = optarg;
		else if (letter == 'o')
			output = optarg;
		else if (letter == 't')
			template_path = optarg;
		else
			return letter == 'h' ? tool_help(help) : tool_bad_option(letter, argv);
	}
	if (!config || optind < argc)
		return error_new("name the module's description with -c");
	SCOPED(file) FILE *source = NULL;
	SCOPED(file) FILE *out = NULL;
	TRY(scratch_open(&source));
	TRY(write_source(config, template_path, source));
	TRY(output_open(output, config, &out));
	for (int byte; (byte = getc(source)) != EOF;)
		putc(byte, out);
	return stream_check(out, output ? output : "the output");
}

int rtrace_module_gen_main(int argc, char **argv)
{
	return tool_finish(generate(argc, argv));
}
