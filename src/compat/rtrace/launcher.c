/// `sp-rtrace`, `rtrace-start` and a preloaded libsp-rtrace-main.so: their options, as the collector's.
#include "base/memory.h"
#include "compat/rtrace/commands.h"
#include "compat/rtrace/session.h"
#include "compat/rtrace/tool.h"

#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#define MODULE_PREFIX "libsp-rtrace-"

static const char help[] =
	"Usage: sp-rtrace [OPTIONS] -x PROGRAM [ARGUMENTS...]\n"
	"       sp-rtrace -t PID\n\n"
	"Traces what a program allocates and frees, into DIR/PID-N.rtrace.\n\n"
	"  -x, --execute PROGRAM     run it; all that follows is its own\n"
	"  -e, --preload A:B         the modules to trace with, such as memory:file\n"
	"  -s, --start               trace from the start, and not from the first toggle\n"
	"  -o, --output-dir DIR      an existing folder; with -P, also stdout\n"
	"  -P, --postproc 'OPTIONS'  keep only the text that sp-rtrace-postproc makes with these\n"
	"  -m, --manage-preproc      become the program, and trace its children too\n"
	"  -b, --backtrace-depth N   frames in a backtrace, from 0 to 253 (default: 10)\n"
	"  -A, --backtrace-all       backtraces for frees too\n"
	"  -M, --monitor S1,S2       backtraces only for these sizes\n"
	"  -T, --disable-timestamps\n"
	"  -S, --toggle-signal SIG   the signal that switches tracing (default: SIGUSR1)\n"
	"  -t, --toggle PID          switch tracing on or off, for all processes of that run\n"
	"  -l, --list                list the modules\n"
	"  -q, --quiet               hide warnings\n"
	"  -B, -f, -u                not needed; they get a warning\n";

static const struct option long_options[] = {
	{ "execute", 1, NULL, 'x' },
	{ "preload", 1, NULL, 'e' },
	{ "start", 0, NULL, 's' },
	{ "output-dir", 1, NULL, 'o' },
	{ "postproc", 1, NULL, 'P' },
	{ "manage-preproc", 0, NULL, 'm' },
	{ "backtrace-depth", 1, NULL, 'b' },
	{ "backtrace-all", 0, NULL, 'A' },
	{ "monitor", 1, NULL, 'M' },
	{ "disable-timestamps", 0, NULL, 'T' },
	{ "disable-packet-buffering", 0, NULL, 'B' },
	{ "libunwind", 0, NULL, 'u' },
	{ "toggle-signal", 1, NULL, 'S' },
	{ "toggle", 1, NULL, 't' },
	{ "follow-forks", 0, NULL, 'f' },
	{ "list", 0, NULL, 'l' },
	{ "quiet", 0, NULL, 'q' },
	{ "help", 0, NULL, 'h' },
	{ "listen", 2, NULL, 'L' },
	{ "input-file", 1, NULL, 'i' },
	{ 0 },
};

/// The variables that stand for options. A flag's is on unless it is empty or 0.
static const struct {
	const char *name;
	char letter;
	bool is_flag;
} variables[] = {
	{ "SP_RTRACE_PRELOAD", 'e' },
	{ "SP_RTRACE_START", 's', true },
	{ "SP_RTRACE_OUTPUT_DIR", 'o' },
	{ "SP_RTRACE_POSTPROC", 'P' },
	{ "SP_RTRACE_MANAGE_PREPROC", 'm', true },
	{ "SP_RTRACE_BACKTRACE_DEPTH", 'b' },
	{ "SP_RTRACE_BACKTRACE_ALL", 'A', true },
	{ "SP_RTRACE_MONITOR_SIZE", 'M' },
	{ "SP_RTRACE_DISABLE_TIMESTAMPS", 'T', true },
	{ "SP_RTRACE_TOGGLE_SIGNAL", 'S' },
};

static const struct {
	const char *name, *description;
} modules[] = {
	{ "memory", "Heap blocks, from malloc, new and their kin" },
	{ "file", "File descriptors and streams" },
	{ "shmsysv", "System V shared memory" },
	{ "shmposix", "POSIX shared memory, and mappings" },
	{ "memtransfer", "Bytes that memcpy, memset, strcpy and their kin move" },
	{ "gobject", "GObject instances" },
	{ "qobject", "QObject instances" },
	{ "pagemap", "The state of each page when tracing stops" },
};

/// For each option's letter, its value: "" for a flag, and NULL if it is not given.
struct request {
	const char *values[128];
	char **command;
	int32_t preloading_pid; ///< Of a process that runs already, in place of a command.
};

/// Owns all that the session's options point to.
struct launch {
	struct session_options session;
	struct postproc_options postproc;
	struct string_pool texts;
};

static void drop_launch(struct launch *launch)
{
	drop_option_values(&launch->session.recording);
	array_free(&launch->session.periods.translation.modules);
	array_free(&launch->session.periods.translation.monitored_sizes);
	string_pool_free(&launch->texts);
}

static void split(struct launch *launch, const char *text, const char *separators, struct text_list *words)
{
	for (size_t length; *(text += strspn(text, separators)); text += length) {
		length = strcspn(text, separators);
		array_add(words, string_pool_format(&launch->texts, "%.*s", (int)length, text));
	}
}

static const char *find_library(struct launch *launch, const char *name)
{
	SCOPED(memory) char *path = tool_find_library(name);
	return path ? string_pool_format(&launch->texts, "%s", path) : NULL;
}

static struct error *find_tracker(struct launch *launch, const char *word, const char **tracker)
{
	for (size_t i = 0; i < LENGTH(modules); i++) {
		SCOPED(memory) char *file = string_format(MODULE_PREFIX "%s.so", modules[i].name);
		if (strcasecmp(word, modules[i].name) == 0 || strcmp(basename(word), file) == 0) {
			*tracker = modules[i].name;
			return NULL;
		}
	}
	const char *suffix = strrchr(word, '.');
	SCOPED(memory) char *file = string_format("sp-rtrace/" MODULE_PREFIX "%s.so", word);
	if (suffix && strcmp(suffix, ".so") == 0)
		*tracker = strchr(word, '/') ? word : string_pool_format(&launch->texts, "./%s", word);
	else if (!(*tracker = find_library(launch, file)))
		return error_new(
			"there is no module '%s'; -l lists them, and your own is named by its .so file",
			word);
	return NULL;
}

static struct error *choose_modules(struct launch *launch, const char *list)
{
	struct translation_options *translation = &launch->session.periods.translation;
	const char *trackers = NULL;
	split(launch, list ? list : "", ":, ", &translation->modules);
	if (!translation->modules.count)
		tool_warn("without a module, such as -e memory, the trace has no events");
	ARRAY_EACH(word, &translation->modules) {
		const char *tracker = NULL;
		TRY(find_tracker(launch, *word, &tracker));
		*word = strchr(tracker, '/') ? *word : tracker;
		translation->has_heap |= strcmp(tracker, "memory") == 0;
		launch->session.has_pages |= strcmp(tracker, "pagemap") == 0;
		trackers =
			trackers ? string_pool_format(&launch->texts, "%s,%s", trackers, tracker) : tracker;
	}
	recording_set(&launch->session.recording, "track", "%s", trackers ? trackers : "memory");
	return NULL;
}

static struct error *choose_backtraces(struct launch *launch, const struct request *request)
{
	struct translation_options *translation = &launch->session.periods.translation;
	TRY(tool_number("--backtrace-depth", request->values['b'] ? request->values['b'] : "10", 10,
			&translation->depth));
	if (translation->depth > TRACE_MAX_FRAMES)
		tool_warn("a backtrace has at most %d frames", TRACE_MAX_FRAMES);
	translation->depth = LESSER(translation->depth, TRACE_MAX_FRAMES);
	recording_set(&launch->session.recording, "stack-depth", "%" PRIu64, translation->depth);
	if (request->values['A'])
		recording_set(&launch->session.recording, "log-free-stacks", "yes");
	SCOPED(array) struct text_list sizes = { 0 };
	split(launch, request->values['M'] ? request->values['M'] : "", ", ", &sizes);
	ARRAY_EACH(size, &sizes)
		TRY(tool_number("--monitor", *size, 10, array_extend(&translation->monitored_sizes, 1)));
	return NULL;
}

static void choose_signal(struct launch *launch, const char *text)
{
	uint64_t number = SIGUSR1;
	SCOPED(error) struct error *err = text ? tool_number("", text, 10, &number) : NULL;
	if (err && strcasestr(text, "USR2"))
		number = SIGUSR2;
	else if ((err && !strcasestr(text, "USR1")) || !number || number >= NSIG)
		tool_warn("'%s' is neither a signal's number nor SIGUSR2, so SIGUSR1 toggles", text);
	recording_set(&launch->session.recording, "toggle-signal", "%d",
		      number && number < NSIG ? (int)number : SIGUSR1);
}

static struct error *choose_output(struct launch *launch, const struct request *request)
{
	struct periods *periods = &launch->session.periods;
	const char *folder = request->values['o'] ? request->values['o'] : ".",
		   *base = getenv("SP_RTRACE_START_DIR");
	bool is_stdout = strcmp(folder, "stdout") == 0;
	if (is_stdout && !request->values['P'])
		return error_new("-o stdout prints text, so it needs -P");
	periods->folder = is_stdout ? "."
			  : base && *base && *folder != '/'
				  ? string_pool_format(&launch->texts, "%s/%s", base, folder)
				  : folder;
	TRY(folder_check("--output-dir", periods->folder));
	if (!is_stdout && access(periods->folder, W_OK) < 0)
		return error_new("cannot write in %s; choose another folder with -o", periods->folder);
	if (!request->values['P'])
		return NULL;
	SCOPED(array) struct text_list words = { 0 };
	array_add(&words, "sp-rtrace-postproc");
	split(launch, request->values['P'], " \t", &words);
	int count = (int)array_add(&words, NULL);
	launch->postproc.folder = is_stdout ? NULL : periods->folder;
	periods->postproc = &launch->postproc;
	return error_wrap(postproc_parse(count, (char **)words.items, &launch->postproc), "--postproc");
}

/// A program may look for the context functions without linking them. The heap status comes from there too.
static void preload_contexts(struct launch *launch)
{
	const char *library = find_library(launch, "libsp-rtrace1.so.1"), *others = getenv("LD_PRELOAD");
	if (library && !strpbrk(library, " :"))
		setenv("LD_PRELOAD",
		       others && *others ? string_pool_format(&launch->texts, "%s:%s", others, library)
					 : library,
		       1);
}

static struct error *launch_program(const struct request *request)
{
	SCOPED(launch)
	struct launch launch = { .session = { .command = request->command,
					      .is_managed = request->values['m'] } };
	struct translation_options *translation = &launch.session.periods.translation;
	translation->starts_on = request->values['s'];
	translation->has_timestamps = !request->values['T'];
	TRY(choose_modules(&launch, request->values['e']));
	TRY(choose_backtraces(&launch, request));
	TRY(choose_output(&launch, request));
	choose_signal(&launch, request->values['S']);
	if (!translation->starts_on)
		recording_set(&launch.session.recording, "paused", "yes");
	if (!launch.session.is_managed)
		recording_set(&launch.session.recording, "skip-children", "yes");
	if (request->preloading_pid) {
		launch.session.is_managed = true; // No launcher waits for its news.
		return session_join(&launch.session, request->preloading_pid);
	}
	preload_contexts(&launch);
	return session_run(&launch.session);
}

static void read_variables(struct request *request)
{
	for (size_t i = 0; i < LENGTH(variables); i++) {
		const char *value = getenv(variables[i].name);
		if (value && (!variables[i].is_flag || (*value && strcmp(value, "0") != 0)))
			request->values[(int)variables[i].letter] = value;
	}
}

static bool is_from_variable(const struct request *request, char letter)
{
	struct request defaults = { 0 };
	read_variables(&defaults);
	return request->values[(int)letter] == defaults.values[(int)letter];
}

static struct error *read_request(int argc, char **argv, struct request *request)
{
	read_variables(request);
	for (int letter; (letter = getopt_long(argc, argv, "+:x:e:p:so:P:mb:AM:TBuS:t:flqhL::i:F",
					       long_options, NULL)) != -1;) {
		if (letter == '?' || letter == ':')
			return tool_bad_option(letter, argv);
		request->values[letter == 'p' ? 'e' : letter] = optarg ? optarg : "";
		if (letter == 'x') {
			argv[optind - 1] = optarg;
			request->command = argv + optind - 1;
			return NULL;
		}
	}
	return optind < argc ? error_new("'%s' is not an option; name a program with -x", argv[optind])
			     : NULL;
}

static void warn_of_idle_options(const struct request *request)
{
	static const struct {
		char letter;
		const char *reason;
	} idle[] = { { 'B', "a crash loses no events" },
		     { 'u', "stacks are always unwound by their tables" },
		     { 'i', "sp-rtrace-postproc reads traces" },
		     { 'F', "it has no meaning" } };
	for (size_t i = 0; i < LENGTH(idle); i++)
		if (request->values[(int)idle[i].letter])
			tool_warn_idle(idle[i].letter, idle[i].reason);
	if (request->values['f'] && request->command)
		tool_warn_idle('f', "it goes with -t, and -m traces children");
	for (const char *letter = "esoPbAMTS"; request->values['t'] && *letter; letter++)
		if (request->values[(int)*letter] && !is_from_variable(request, *letter))
			tool_warn_idle(*letter,
				       "a toggle follows the options that the program was started with");
}

static struct error *obey(int argc, char **argv, struct request *request)
{
	TRY(read_request(argc, argv, request));
	if (request->values['q'])
		tool_be_quiet();
	if (request->values['h'])
		return tool_help(help);
	if (request->values['l']) {
		for (size_t i = 0; i < LENGTH(modules); i++)
			printf("P %-12s (1.0) - %s\n", modules[i].name, modules[i].description);
		return NULL;
	}
	if (request->values['L'])
		return error_new("--listen serves the original's own library; start the program with -x");
	if (request->values['t'] && request->command)
		return error_new("give -t or -x, not both");
	warn_of_idle_options(request);
	uint64_t pid = 0;
	if (request->values['t']) {
		TRY(tool_number("--toggle", request->values['t'], 10, &pid));
		return session_toggle((int32_t)LESSER(pid, INT32_MAX));
	}
	if (!request->command)
		return error_new("name a program with -x, or a process with -t; see --help");
	return launch_program(request);
}

int rtrace_main(int argc, char **argv)
{
	return tool_finish(obey(argc, argv, &(struct request){ 0 }));
}

int rtrace_start_main(int argc, char **argv)
{
	return tool_finish(obey(argc, argv, &(struct request){ .values['m'] = "" }));
}

/// The modules in LD_PRELOAD, as -e takes them. The caller frees it.
static char *preloaded_modules(void)
{
	const char *variable = getenv("LD_PRELOAD");
	SCOPED(memory) char *libraries = string_copy(variable ? variable : "");
	struct buffer list = { 0 };
	for (char *rest = libraries, *path; (path = strsep(&rest, ": "));) {
		const char *name = basename(path);
		if (strncmp(name, MODULE_PREFIX, strlen(MODULE_PREFIX)) != 0 ||
		    strcmp(name, MODULE_PREFIX "main.so") == 0)
			continue;
		buffer_add(&list, path, strlen(path));
		buffer_add(&list, ":", 1);
	}
	buffer_add(&list, "", 1);
	return (char *)list.items;
}

static struct error *serve_preload(int argc, char **argv)
{
	uint64_t pid = 0;
	if (argc != 3)
		return error_new("preload this library, or use sp-rtrace");
	TRY(tool_number("the process", argv[2], 10, &pid));
	if (!getenv("SP_RTRACE_READY"))
		return NULL;
	struct request request = { .preloading_pid = (int32_t)pid };
	read_variables(&request);
	SCOPED(memory) char *preloaded = preloaded_modules();
	request.values['e'] = *preloaded ? preloaded : request.values['e'];
	return launch_program(&request);
}

int rtrace_preload_main(int argc, char **argv)
{
	return tool_finish(serve_preload(argc, argv));
}
