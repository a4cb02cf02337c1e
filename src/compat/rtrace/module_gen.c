/// `rtrace-module-gen`: `heaptally module --source` by another command line.
#include "compat/front_end.h"
#include "compat/rtrace/commands.h"
#include "compat/rtrace/tool.h"

#include <errno.h>
#include <getopt.h>
#include <sys/wait.h>

static const char help[] =
	"Usage: rtrace-module-gen -c CONFIG [-o FILE]\n\n"
	"Writes the C source of a module for sp-rtrace -e. 'heaptally module CONFIG' compiles it too.\n\n"
	"  -c, --config FILE     the module's description\n"
	"  -o, --out FILE        the source (default: standard output)\n"
	"  -t, --template FILE   accepted, and not read\n";

static const struct option long_options[] = {
	{ "config", 1, NULL, 'c' },
	{ "out", 1, NULL, 'o' },
	{ "template", 1, NULL, 't' },
	{ "help", 0, NULL, 'h' },
	{ 0 },
};

static struct error *write_source(const char *config, FILE *source)
{
	pid_t pid = fork();
	if (pid < 0)
		return error_from_errno(errno, "cannot start a process");
	if (pid == 0) {
		dup2(fileno(source), STDOUT_FILENO);
		_exit(tool_finish(
			front_end_exec((const char *[]){ "module", "--source", "--", config, NULL })));
	}
	int status = 0;
	if (waitpid(pid, &status, 0) < 0 || status)
		return error_new("no source was made from %s", config);
	rewind(source);
	return NULL;
}

static struct error *generate(int argc, char **argv)
{
	const char *config = NULL, *output = NULL;
	for (int letter; (letter = getopt_long(argc, argv, ":c:o:t:h", long_options, NULL)) != -1;) {
		if (letter == 'c')
			config = optarg;
		else if (letter == 'o')
			output = optarg;
		else if (letter == 't')
			tool_warn("the template is built in, so %s is not read", optarg);
		else
			return letter == 'h' ? tool_help(help) : tool_bad_option(letter, argv);
	}
	if (!config || optind < argc)
		return error_new("name the module's description with -c");
	SCOPED(file) FILE *source = NULL;
	SCOPED(file) FILE *out = NULL;
	TRY(scratch_open(&source));
	TRY(write_source(config, source));
	TRY(output_open(output, config, &out));
	for (int byte; (byte = getc(source)) != EOF;)
		putc(byte, out);
	return stream_check(out, output ? output : "the output");
}

int rtrace_module_gen_main(int argc, char **argv)
{
	return tool_finish(generate(argc, argv));
}
