/// `heaptally massif`: the options of `valgrind --tool=massif`.
#include "base/file.h"
#include "base/file_uses.h"
#include "base/memory.h"
#include "base/quote.h"
#include "base/suggest.h"
#include "base/terminal.h"
#include "base/units.h"
#include "compat/front_end.h"
#include "compat/massif/core_options.h"
#include "compat/massif/job.h"
#include "compat/recording.h"
#include "open/import.h"
#include "wire/program.h"

#include <errno.h>
#include <string.h>

enum {
	STATUS_BAD_USAGE = 1
};

enum setting {
	OUT_FILE,
	CHILDREN,
	CHILDREN_SKIP,
	TIME_UNIT,
	HEAP,
	STACKS,
	PAGES,
	ADMIN,
	ALIGNMENT,
	DEPTH,
	ALLOC_FN,
	IGNORE_FN,
	THRESHOLD,
	INACCURACY,
	DETAILED,
	SNAPSHOTS,
	TOOL,
	LOG_FILE,
	SETTING_COUNT,
};

static const struct {
	const char *name, *default_value, *help;
} settings[SETTING_COUNT] = {
	[OUT_FILE] = { "--massif-out-file", "massif.out.%p", "%p is a process id, %q{NAME} a variable" },
	[CHILDREN] = { "--trace-children", "no", "a file per process, and one for the tree" },
	[CHILDREN_SKIP] = { "--trace-children-skip", "", "programs to leave out, with commas" },
	[TIME_UNIT] = { "--time-unit", "i", "i (allocations), ms or B" },
	[HEAP] = { "--heap", "yes", "count the heap" },
	[STACKS] = { "--stacks", "no", "count threads' stacks" },
	[PAGES] = { "--pages-as-heap", "no", "count mapped pages in place of blocks" },
	[ADMIN] = { "--heap-admin", "8", "the overhead assumed for each block" },
	[ALIGNMENT] = { "--alignment", "16", "the rounding assumed for each block" },
	[DEPTH] = { "--depth", "30", "the frames kept of each stack" },
	[ALLOC_FN] = { "--alloc-fn", "", "charge this function's caller; may be repeated" },
	[IGNORE_FN] = { "--ignore-fn", "", "leave out what it allocates; may be repeated" },
	[THRESHOLD] = { "--threshold", "1.0", "join what is under this percentage" },
	[INACCURACY] = { "--peak-inaccuracy", "1.0", "accepted; the peak is always exact" },
	[DETAILED] = { "--detailed-freq", "10", "every so many snapshots have a tree" },
	[SNAPSHOTS] = { "--max-snapshots", "100", "the most snapshots in a file" },
	[TOOL] = { "--tool", "massif", "accepted" },
	[LOG_FILE] = { "--log-file", "", "write warnings and notes here, and not to standard error" },
};

struct request {
	struct massif_job job;
	const char *values[SETTING_COUNT];
	struct text_list given; ///< The options as they were typed.
	struct text_list idle; ///< Those that are Valgrind's own, and do nothing here.
	struct option_values options; ///< Of the recording.
};

static void drop_request(struct request *request)
{
	array_free(&request->job.allocating);
	array_free(&request->job.ignored);
	array_free(&request->given);
	array_free(&request->idle);
	drop_option_values(&request->options);
}

static void print_help(void)
{
	puts("Usage: heaptally massif [OPTIONS] [--] COMMAND [ARGUMENT...]\n\n"
	     "Records COMMAND, and writes files for ms_print and massif-visualizer.\n\n"
	     "Options, with their defaults:");
	for (size_t i = 0; i < SETTING_COUNT; i++)
		printf("  %s=%-*s %s\n", settings[i].name, 31 - (int)strlen(settings[i].name),
		       settings[i].default_value, settings[i].help);
	printf("  %-32s %s\n", "-q, --quiet", "print nothing unless something failed");
	puts("\nValgrind's general options are accepted, with a warning that they do nothing.");
}

static struct error *take_option(struct request *request, const char *word)
{
	array_add(&request->given, word);
	if (strcmp(word, "-q") == 0 || strcmp(word, "--quiet") == 0) {
		request->job.is_quiet = true;
		return NULL;
	}
	SCOPED(memory) char *name = string_copy_n(word, strcspn(word, "="));
	struct suggestion suggestion = { name };
	for (size_t i = 0; i < SETTING_COUNT; i++) {
		suggestion_offer(&suggestion, settings[i].name);
		if (strcmp(name, settings[i].name) != 0)
			continue;
		if (!word[strlen(name)])
			return error_new("%s needs a value, as in %s=VALUE", name, name);
		const char *value = request->values[i] = word + strlen(name) + 1;
		if (i == ALLOC_FN || i == IGNORE_FN)
			array_add(i == ALLOC_FN ? &request->job.allocating : &request->job.ignored,
				  string_pool_format(&request->options.texts, "%.*s",
						     (int)function_name_length(value), value));
		return NULL;
	}
	if (is_valgrind_core_option(name)) {
		array_add(&request->idle, word);
		return NULL;
	}
	return suggestion.best ? error_new("unknown option %s; did you mean %s?", name, suggestion.best)
			       : error_new("unknown option %s; see 'heaptally massif --help'", name);
}

static struct error *read_flag(const struct request *request, enum setting setting, bool *flag)
{
	return error_wrap(parse_flag(request->values[setting], flag), "%s", settings[setting].name);
}

static struct error *read_count(const struct request *request, enum setting setting, uint32_t least,
				uint32_t most, uint32_t *count)
{
	uint64_t number = 0;
	TRY(error_wrap(parse_count(request->values[setting], &number), "%s", settings[setting].name));
	if (number < least || number > most)
		return error_new("%s must be from %u to %u", settings[setting].name, least, most);
	*count = (uint32_t)number;
	return NULL;
}

static struct error *read_share(const struct request *request, enum setting setting, double *share)
{
	char *end;
	double percent = strtod(request->values[setting], &end);
	if (end == request->values[setting] || *end || !(percent >= 0 && percent <= 100))
		return error_new("%s must be a number from 0 to 100", settings[setting].name);
	*share = percent / 100;
	return NULL;
}

static struct error *read_values(struct request *request, const char *program)
{
	struct massif_job *job = &request->job;
	struct massif_options *format = &job->format;
	job->name = request->values[OUT_FILE];
	format->fold_wrappers = job->allocating.count > 0;
	TRY(read_flag(request, CHILDREN, &job->follows_children));
	TRY(read_flag(request, HEAP, &job->counts_heap));
	TRY(read_flag(request, PAGES, &job->counts_pages));
	TRY(read_count(request, ADMIN, 0, 1024, &format->admin_bytes));
	TRY(read_count(request, ALIGNMENT, 8, 4096, &format->alignment_bytes));
	TRY(read_count(request, DEPTH, 1, 200, &format->max_depth));
	TRY(read_count(request, DETAILED, 1, 1000000, &format->detailed_period));
	TRY(read_count(request, SNAPSHOTS, 10, 1000, &format->max_snapshots));
	TRY(read_share(request, THRESHOLD, &format->threshold));
	TRY(read_share(request, INACCURACY, &(double){ 0 }));
	if (strcmp(request->values[TOOL], "massif") != 0)
		return error_new("--tool can only be massif");
	SCOPED(memory) char *path = NULL, *id = string_format("%d", getpid());
	TRY(error_wrap(massif_output_name(job->name, id, &path), "--massif-out-file"));
	char program_path[PATH_MAX];
	SCOPED(file_uses) struct file_uses files = { 0 };
	if (program_search(program, getenv("PATH"), program_path))
		TRY(file_uses_read(&files, "the program", program_path));
	TRY(file_uses_write(&files, "--massif-out-file", path));
	TRY(file_check_writable(path));
	if (!*request->values[LOG_FILE])
		return NULL;
	SCOPED(memory) char *log_path = NULL;
	TRY(error_wrap(massif_output_name(request->values[LOG_FILE], id, &log_path), "--log-file"));
	TRY(file_uses_write(&files, "--log-file", log_path));
	SCOPED(file) FILE *log = fopen(log_path, "we");
	if (!log)
		return error_from_errno(errno, "cannot write %s", log_path);
	job->log_path = string_pool_format(&request->options.texts, "%s", log_path);
	return NULL;
}

static bool is_changed(const struct request *request, enum setting setting)
{
	return strcmp(request->values[setting], settings[setting].default_value) != 0;
}

static void tell_of_idle_options(const struct request *request)
{
	static const enum setting only_for_blocks[] = { CHILDREN_SKIP, TIME_UNIT, STACKS, ADMIN, ALIGNMENT };
	const struct massif_job *job = &request->job;
	ARRAY_EACH(word, &request->idle)
		massif_say(job, "%.100s is for Valgrind itself, and does nothing here", *word);
	if (is_changed(request, INACCURACY))
		massif_say(job, "--peak-inaccuracy does nothing here, since the peak is not approximated");
	for (const enum setting *setting = only_for_blocks;
	     job->counts_pages && setting < only_for_blocks + LENGTH(only_for_blocks); setting++)
		if (is_changed(request, *setting) && strcmp(request->values[*setting], "ms") != 0)
			massif_say(job, "%s does nothing with --pages-as-heap=yes", settings[*setting].name);
	const char *variable = getenv("VALGRIND_OPTS");
	if (variable && *variable)
		massif_say(job, "VALGRIND_OPTS is not read; give its options on the command line");
}

static struct error *translate(struct request *request)
{
	struct option_values *options = &request->options;
	const char *unit = request->values[TIME_UNIT];
	unit = strcmp(unit, "i") == 0    ? "calls"
	       : strcmp(unit, "B") == 0  ? "bytes"
	       : strcmp(unit, "ms") == 0 ? "seconds"
					 : NULL;
	if (!unit)
		return error_new("--time-unit must be i, ms or B");
	bool counts_stacks = false;
	TRY(read_flag(request, STACKS, &counts_stacks));
	if (request->job.counts_pages) {
		recording_set(options, "pages", "yes");
		return NULL;
	}
	recording_set(options, "time-unit", "%s", unit);
	if (counts_stacks)
		recording_set(options, "track", "memory,stack");
	if (!request->job.follows_children)
		recording_set(options, "skip-children", "yes");
	for (const char *at = request->values[CHILDREN_SKIP]; *(at += strspn(at, ","));
	     at += strcspn(at, ","))
		recording_set(options, "skip", "%.*s", (int)strcspn(at, ","), at);
	return NULL;
}

static struct error *record(struct request *request, char **words, int *status)
{
	for (size_t i = 0; i < SETTING_COUNT; i++)
		request->values[i] = settings[i].default_value;
	for (; *words && **words == '-' && strcmp(*words, "--") != 0; words++) {
		if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0) {
			print_help();
			*status = 0;
			return NULL;
		}
		TRY(take_option(request, *words));
	}
	words += *words && strcmp(*words, "--") == 0;
	if (!*words)
		return error_new("massif needs a command; see 'heaptally massif --help'");
	TRY(read_values(request, *words));
	TRY(translate(request));
	tell_of_idle_options(request);
	array_add(&request->given, NULL);
	SCOPED(memory) char *description = shell_join((char *const *)request->given.items);
	request->job.format.description = *description ? description : "(none)";
	*status = recording_run(&request->options,
				(struct delivery){ massif_deliver, &request->job, .needs_stderr = true },
				words);
	return NULL;
}

static int massif_main(int argc, char **argv)
{
	(void)argc;
	SCOPED(request) struct request request = { 0 };
	int status = STATUS_BAD_USAGE;
	SCOPED(error) struct error *err = record(&request, argv + 1, &status);
	if (err)
		terminal_say("%s", error_text(err));
	return status;
}

const struct front_end massif_front_ends[] = {
	{ "massif", massif_main },
	{ 0 },
};
