/// `malt`, and the collector of a preloaded libmalt.so.
#include "base/file.h"
#include "base/memory.h"
#include "base/quote.h"
#include "base/units.h"
#include "compat/malt/commands.h"
#include "compat/malt/job.h"
#include "compat/malt/settings.h"
#include "views/export/text.h"
#include "wire/rank.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#define IN_PLACE_OPTION "--in-place"

enum {
	STATUS_BAD_USAGE = 1,
	STATUS_NOT_FOUND = 127,
};

static const char usage[] = "Usage: malt [OPTIONS] [--] PROGRAM [ARGUMENT...]\n\n"
			    "Records PROGRAM with heaptally, and writes a MALT profile for each process.\n\n"
			    "  -c, --config FILE      read keys from an INI file\n"
			    "  -o, --option ITEMS     set keys: 'section:key=value;section:key=value'\n"
			    "  -s, --stack MODE       backtrace, libunwind, enter-exit, python or none\n"
			    "  -p, --profile NAME     apply a preset; 'help' lists them\n"
			    "  -q, --quiet            print nothing unless something failed\n"
			    "  -v, --verbose          say how the settings were translated\n"
			    "  -d, --dumpconfig       also write the settings as an INI file\n"
			    "  -t, --trace            also write a record of each freed block\n"
			    "  -g, --gdb              run the program under gdb\n"
			    "      --wrap TYPE:SYMBOL record SYMBOL as the C function TYPE; takes a list\n"
			    "      --wrap-prefix LIST wrap PREFIXmalloc, PREFIXfree and so on\n"
			    "      --mpi              name the files by MPI rank\n"
			    "      --prep-mpi [CXX]   accepted, and not needed\n"
			    "      --version          print the version of MALT that this stands in for\n\n"
			    "The keys, with their defaults:\n\n";

struct request {
	const char *name; ///< Of the front end.
	struct malt_job job;
	const char *config_path, *stack_mode;
	struct text_list items; ///< For malt_set_options(), in order.
	char **program;
	struct option_values options; ///< Of the recording.
	bool under_gdb, uses_mpi;
	bool is_in_place; ///< gdb has started this process, which is to become the program.
	bool is_answered; ///< Nothing is left to do.
};

static void drop_request(struct request *request)
{
	drop_malt_job(&request->job);
	array_free(&request->items);
	drop_option_values(&request->options);
}

/// False if `word` is not an option without a value.
static bool take_flag(struct request *request, const char *word)
{
	static const struct {
		const char *name, *item;
	} shorthands[] = { { "--quiet", "output:verbosity=silent" },
			   { "--verbose", "output:verbosity=verbose" },
			   { "--dumpconfig", "output:config=true" },
			   { "--trace", "trace:enabled=true" } };
	for (size_t i = 0; i < LENGTH(shorthands); i++) {
		if (malt_is_option(word, shorthands[i].name)) {
			array_add(&request->items, shorthands[i].item);
			return true;
		}
	}
	if (malt_is_option(word, "--gdb"))
		return request->under_gdb = true;
	if (strcmp(word, IN_PLACE_OPTION) == 0)
		return request->is_in_place = request->under_gdb = true;
	if (strcmp(word, "--mpi") == 0)
		return request->uses_mpi = true;
	if (strcmp(word, "--prep-mpi") == 0) {
		malt_say("nothing to prepare: --mpi takes the rank from the launcher's environment");
	} else if (strcmp(word, "--version") == 0) {
		puts("1.4.1");
	} else if (malt_is_option(word, "--help")) {
		fputs(usage, stdout);
		malt_write_ini(&(struct malt_config){ 0 }, stdout);
	} else {
		return false;
	}
	return request->is_answered = true;
}

static struct error *take_preset(struct request *request, const char *name)
{
	const char *items = "";
	request->is_answered = strcmp(name, "help") == 0;
	if (request->is_answered)
		malt_list_presets(stdout);
	else
		TRY(malt_preset(name, &items));
	array_add(&request->items, items);
	return NULL;
}

/// The error has the number ENOENT for an unknown option.
static struct error *take_valued(struct request *request, const char *word, const char *given)
{
	const char *value = given ? given : "default";
	if (malt_is_option(word, "--config"))
		request->config_path = value;
	else if (malt_is_option(word, "--stack"))
		request->stack_mode = value;
	else if (malt_is_option(word, "--option") || strcmp(word, "--options") == 0)
		array_add(&request->items, value);
	else if (malt_is_option(word, "--profile"))
		TRY(take_preset(request, value));
	else if (strcmp(word, "--wrap") == 0)
		array_add(&request->job.wraps, value);
	else if (strcmp(word, "--wrap-prefix") == 0)
		array_add(&request->job.prefixes, value);
	else
		return error_from_errno(
			ENOENT, "%.100s is neither an option (see 'malt --help') nor a program", word);
	return given ? NULL : error_new("%s needs a value", word);
}

static struct error *parse(char **words, struct request *request)
{
	while (*words && **words == '-' && !request->is_answered) {
		const char *word = *words++, *equals = word[1] == '-' ? strchr(word, '=') : NULL;
		if (strcmp(word, "--") == 0)
			break;
		if (take_flag(request, word))
			continue;
		SCOPED(memory)
		char *name = string_copy_n(word, equals ? (size_t)(equals - word) : strlen(word));
		TRY(take_valued(request, name, equals ? equals + 1 : *words));
		words += !equals;
	}
	request->program = words;
	return NULL;
}

static const char *given_or_variable(const char *given, const char *name)
{
	const char *value = given ? given : getenv(name);
	return value && *value ? value : NULL;
}

static struct error *configure(struct request *request)
{
	struct malt_config *config = &request->job.config;
	const char *path = given_or_variable(request->config_path, "MALT_CONFIG");
	const char *mode = given_or_variable(request->stack_mode, "MALT_STACK");
	if (path)
		TRY(malt_load_ini(config, path));
	ARRAY_EACH(items, &request->items)
		TRY(malt_set_options(config, *items));
	if (mode)
		TRY(malt_set(config, MALT_MODE, mode));
	request->job.rank = request->uses_mpi ? rank_in_environment(environ) : -1;
	if (request->uses_mpi && request->job.rank < 0 && !malt_is(config, MALT_VERBOSITY, "silent"))
		malt_say("no launcher has given this process a rank, so its id names the files");
	if (*malt_text(config, MALT_RANKS) && rank_in_environment(environ) < 0 &&
	    !malt_is(config, MALT_VERBOSITY, "silent"))
		malt_say("no launcher has given this process a rank, so filter:ranks does nothing");
	return NULL;
}

/// Fails now, and not after a long run, if the files have nowhere to go.
static struct error *check_output(const struct malt_job *job, const char *program)
{
	SCOPED(memory)
	char *path = malt_output_name(&job->config, program, job->rank < 0 ? getpid() : job->rank, "json");
	if (!*path)
		return error_new("output:name is empty");
	return file_check_writable(path);
}

static void announce(int32_t pid, void *context)
{
	const struct malt_job *job = context;
	if (!malt_is(&job->config, MALT_VERBOSITY, "silent"))
		malt_say("Start memory instrumentation of %s - %d by library override.", job->program, pid);
}

static bool conclude(void *context)
{
	const struct malt_job *job = context;
	SCOPED(error) struct error *err = job->log_path ? malt_write_traces(job) : NULL;
	if (err)
		terminal_say("%s", error_text(err));
	return !err;
}

static struct delivery delivery_of(struct malt_job *job)
{
	return (struct delivery){ malt_deliver, job, announce, conclude, .needs_stderr = true };
}

static struct error *prepare(struct request *request, const char *program)
{
	struct malt_job *job = &request->job;
	if (malt_flag(&job->config, MALT_TRACE))
		job->log_path = malt_output_name(&job->config, program, getpid(), "trace.tlog");
	if (job->log_path && !strstr(malt_text(&job->config, MALT_NAME), "%3"))
		return error_new("a trace needs %%3 in output:name");
	TRY(check_output(job, program));
	TRY(malt_translate(job, &request->options));
	job->program = program;
	ARRAY_EACH(option, &request->options.assignments)
		if (malt_is(&job->config, MALT_VERBOSITY, "verbose"))
			malt_say("recording with heaptally's %s=%s", option->origin, option->value);
	return NULL;
}

/// For a program that nobody waits for.
static int start_collector(int32_t pid, int answer_fd, void *context)
{
	struct request *request = context;
	struct delivery delivery = delivery_of(&request->job);
	delivery.needs_stderr = !malt_is(&request->job.config, MALT_VERBOSITY, "silent");
	return recording_collect(&request->options, delivery, pid, answer_fd);
}

/// gdb starts the program through `malt --in-place`, so that it is not recorded itself, and each of its runs
/// has files of its own.
static struct error *become_debugger(const struct request *request, char **words)
{
	SCOPED(memory) char *self = realpath("/proc/self/exe", NULL);
	SCOPED(array) struct text_list wrapper = { 0 }, debugger = { 0 };
	const char *const start[] = { self ? self : "heaptally", request->name, IN_PLACE_OPTION };
	for (size_t i = 0; i < LENGTH(start); i++)
		array_add(&wrapper, start[i]);
	for (; words < request->program; words++)
		array_add(&wrapper, *words);
	array_add(&wrapper, NULL);
	SCOPED(memory) char *joined = shell_join((char *const *)wrapper.items);
	SCOPED(memory) char *setting = string_format("set exec-wrapper %s", joined);
	const char *const options[] = { "gdb", "-iex", setting, "--args" };
	for (size_t i = 0; i < LENGTH(options); i++)
		array_add(&debugger, options[i]);
	do
		array_add(&debugger, *words);
	while (*words++);
	execvp("gdb", (char *const *)debugger.items);
	return error_from_errno(errno, "cannot run gdb");
}

static struct error *record(struct request *request, char **words, int *status)
{
	struct malt_job *job = &request->job;
	TRY(prepare(request, basename(request->program[0])));
	*status = STATUS_NOT_FOUND;
	if (request->is_in_place)
		return recording_exec(request->program, start_collector, request);
	if (request->under_gdb)
		return become_debugger(request, words);
	*status = recording_run(&request->options, delivery_of(job), request->program);
	if (job->ends_on_interrupt && *status == 128 + SIGINT)
		*status = 1;
	return NULL;
}

static struct error *launch(struct request *request, char **words, int *status)
{
	*status = STATUS_NOT_FOUND;
	struct error *err = parse(words, request);
	if (!err || error_number(err) != ENOENT)
		*status = err ? STATUS_BAD_USAGE : 0;
	if (err || request->is_answered)
		return err;
	if (!request->program[0]) {
		malt_say("no program was given; see 'malt --help'");
		return NULL;
	}
	*status = STATUS_BAD_USAGE;
	TRY(configure(request));
	bool takes_rank = true;
	TRY(malt_takes_rank(&request->job.config, rank_in_environment(environ), &takes_rank));
	if (takes_rank)
		return record(request, words, status);
	*status = STATUS_NOT_FOUND;
	execvp(request->program[0], request->program);
	return error_from_errno(errno, "cannot run %s", request->program[0]);
}

static int launch_with_preset(const char *name, const char *preset, char **words)
{
	SCOPED(request) struct request request = { name };
	int status = STATUS_BAD_USAGE;
	SCOPED(error) struct error *err = take_preset(&request, preset);
	err = err ? err : launch(&request, words, &status);
	if (err)
		malt_say("%s", error_text(err));
	return status;
}

int malt_main(int argc, char **argv)
{
	(void)argc;
	return launch_with_preset("malt", "default", argv + 1);
}

int malt_python_main(int argc, char **argv)
{
	(void)argc;
	return launch_with_preset("malt-python", "python-default", argv + 1);
}

static struct error *collect(struct request *request, const char *pid, int *status)
{
	struct malt_job *job = &request->job;
	const char *items = getenv("MALT_OPTIONS");
	array_add(&request->items, items ? items : "");
	TRY(configure(request));
	bool takes_rank = true;
	TRY(malt_takes_rank(&job->config, rank_in_environment(environ), &takes_rank));
	if (!takes_rank)
		return NULL;
	uint64_t number = 0;
	TRY(parse_count(pid, &number));
	SCOPED(memory) char *link = string_format("/proc/%s/exe", pid), *program = realpath(link, NULL);
	TRY(prepare(request, basename(program ? program : "program")));
	*status = start_collector((int32_t)number, dup(STDOUT_FILENO), request);
	return NULL;
}

int malt_preload_main(int argc, char **argv)
{
	SCOPED(request) struct request request = { 0 };
	int status = STATUS_BAD_USAGE;
	SCOPED(error)
	struct error *err = argc == 3 ? collect(&request, argv[2], &status)
				      : error_new("preload this library, or use malt");
	if (err)
		malt_say("not recording: %s", error_text(err));
	return status;
}
