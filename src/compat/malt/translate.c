/// Translates MALT's configuration keys into options of `heaptally run`.
#include "base/memory.h"
#include "base/units.h"
#include "compat/malt/job.h"
#include "compat/malt/settings.h"

#include <inttypes.h>
#include <string.h>

#define SEPARATORS ", \t"
#define SIGNAL_CHOICES "SIG followed by one of%sdumps at once, and by one of%sif it ends the program"

void drop_malt_job(struct malt_job *job)
{
	drop_malt_config(&job->config);
	array_free(&job->wraps);
	array_free(&job->prefixes);
	free(job->log_path);
}

struct error *malt_takes_rank(const struct malt_config *config, int32_t rank, bool *takes)
{
	const char *list = malt_text(config, MALT_RANKS);
	*takes = !*list || rank < 0;
	for (const char *at = list; *(at += strspn(at, SEPARATORS));) {
		char *end;
		long low = strtol(at, &end, 10), high = low;
		if (end != at && *end == '-')
			high = strtol(end + 1, &end, 10);
		if (end == at || low < 0 || high < low)
			return error_new("filter:ranks: '%.100s' is not a list such as 1,2-4,6", list);
		*takes |= low <= rank && rank <= high;
		at = end;
	}
	return NULL;
}

static bool is_among(const char *word, const char *list)
{
	SCOPED(memory) char *spaced = string_format(" %s ", word);
	return strcasestr(list, spaced);
}

static struct error *add_signals(struct malt_job *job, struct option_values *options)
{
	static const char dumping[] = " USR1 USR2 QUIT ALRM TERM HUP ",
			  fatal[] = " INT ILL ABRT KILL SEGV PIPE FPE ", unusable[] = " CHLD CONT STOP TSTP ";
	SCOPED(memory) char *list = string_copy(malt_text(&job->config, MALT_ON_SIGNAL));
	for (char *rest = list, *word; (word = strsep(&rest, SEPARATORS));) {
		const char *name = strncasecmp(word, "SIG", 3) == 0 ? word + 3 : word;
		job->ends_on_interrupt |= strcasecmp(name, "INT") == 0;
		if (is_among(name, dumping))
			recording_set(options, "snapshot-signal", "%s", name);
		else if (is_among(name, unusable))
			malt_say("dump:on-signal: %s is left to the program, and causes no dump", word);
		else if (is_among(word, " help avail "))
			return error_new("dump:on-signal: " SIGNAL_CHOICES, dumping, fatal);
		else if (*word && !is_among(name, fatal))
			return error_new("dump:on-signal: '%.100s' is not a signal; " SIGNAL_CHOICES, word,
					 dumping, fatal);
	}
	return NULL;
}

static struct error *add_triggers(struct malt_job *job, struct option_values *options)
{
	static const struct {
		enum malt_key key;
		const char *option, *prefix;
	} limits[] = { { MALT_ON_SYSTEM, "snapshot-above", "system=" },
		       { MALT_ON_RESIDENT, "snapshot-above", "resident=" },
		       { MALT_ON_VIRTUAL, "snapshot-above", "virtual=" },
		       { MALT_ON_REQUESTED, "snapshot-above", "heap=" },
		       { MALT_ON_STACK, "snapshot-above", "stack=" },
		       { MALT_ON_COUNT, "snapshot-calls", "" } };
	for (size_t i = 0; i < LENGTH(limits); i++) {
		const char *value = malt_text(&job->config, limits[i].key);
		uint64_t limit = 0;
		if (strchr(value, '%'))
			recording_set(options, limits[i].option, "%s%s", limits[i].prefix, value);
		else if (*value)
			TRY(parse_size(value, &limit));
		if (limit) // MALT's limits must be passed, and ours reached.
			recording_set(options, limits[i].option, "%s%" PRIu64, limits[i].prefix, limit + 1);
	}
	if (malt_number(&job->config, MALT_AFTER_SECONDS))
		recording_set(options, "snapshot-after", "%ss", malt_text(&job->config, MALT_AFTER_SECONDS));
	return add_signals(job, options);
}

static void add_stacks(const struct malt_config *config, struct option_values *options)
{
	// Watching the stacks slows Python down, so there it has to be asked for.
	bool watches_stacks = malt_flag(config, MALT_MAX_STACK) &&
			      (config->values[MALT_MAX_STACK] || !config->values[MALT_PYTHON_STACK] ||
			       malt_is(config, MALT_MODE, "enter-exit"));
	recording_set(options, "track", "memory,mapping,globals%s", watches_stacks ? ",stack" : "");
	if (!malt_flag(config, MALT_STACKS) || malt_is(config, MALT_MODE, "none"))
		recording_set(options, "stack-depth", "none");
	if (malt_flag(config, MALT_SAMPLING))
		recording_set(options, "sample", "%s", malt_text(config, MALT_SAMPLING_BYTES));
	if (!malt_flag(config, MALT_PYTHON))
		recording_set(options, "runtimes", "none");
	else
		recording_set(options, "python-domains", "none%s%s%s",
			      malt_flag(config, MALT_PYTHON_RAW) ? ",raw" : "",
			      malt_flag(config, MALT_PYTHON_MEM) ? ",mem" : "",
			      malt_flag(config, MALT_PYTHON_OBJ) ? ",object" : "");
}

struct stack_options malt_stack_options(const struct malt_config *config)
{
	return (struct stack_options){
		.fold_recursion = malt_flag(config, MALT_LOOP_SUPPRESS),
		.fold_imports = malt_flag(config, MALT_HIDE_IMPORTS),
		.frames = malt_is(config, MALT_PYTHON_STACK, "none") ? FRAMES_NATIVE
			  : malt_flag(config, MALT_PYTHON_MIX)       ? FRAMES_MIXED
								     : FRAMES_SCRIPT,
	};
}

static struct error *add_wraps(const struct malt_job *job, struct option_values *options)
{
	ARRAY_EACH(list, &job->wraps) {
		SCOPED(memory) char *copy = string_copy(*list);
		for (char *rest = copy, *symbol; (symbol = strsep(&rest, ","));) {
			const char *type = strsep(&symbol, ":");
			if (symbol && *symbol &&
			    is_among(type, " malloc free calloc realloc posix_memalign aligned_alloc "
					   "valloc memalign pvalloc mmap munmap mremap "))
				recording_set(options, "wrap", "%s:%s", type, symbol);
			else
				return error_new("--wrap: '%.200s' is not TYPE:SYMBOL, with a TYPE such as "
						 "malloc or free",
						 *list);
		}
	}
	ARRAY_EACH(prefix, &job->prefixes)
		recording_set(options, "wrap-prefix", "%s", *prefix);
	return NULL;
}

/// A key that has its default, as most do in a dumped file, asks for nothing and is named only under -v.
static void tell_of_idle_keys(const struct malt_config *config)
{
	static const char internal[] = "tunes MALT's internals, and does nothing here";
	static const struct {
		enum malt_key key;
		const char *why;
	} idle[] = { { MALT_SKIP, internal },
		     { MALT_LIBUNWIND, internal },
		     { MALT_BUCKET, internal },
		     { MALT_RESOLVERS, internal },
		     { MALT_HUGE_FILE, internal },
		     { MALT_WATCH_DOG, internal },
		     { MALT_PYTHON_MODE, internal },
		     { MALT_SAMPLING_COUNT, "does nothing here, since samples are taken by volume alone" },
		     { MALT_C_MALLOC, "does nothing here, since malloc is always recorded" },
		     { MALT_C_GPU, "does nothing here, since the memory of GPUs is not recorded" } };
	static const char *const variables[] = { "MALT_WRAPPER_LOG", "MALT_WRAPPER_SHOW" };
	if (malt_is(config, MALT_VERBOSITY, "silent"))
		return;
	for (size_t i = 0; i < LENGTH(idle); i++) {
		enum malt_key key = idle[i].key;
		if (config->values[key] && (malt_is(config, MALT_VERBOSITY, "verbose") ||
					    !malt_is(config, key, malt_keys[key].default_value)))
			malt_say("%s:%s %s", malt_keys[key].section, malt_keys[key].name, idle[i].why);
	}
	for (size_t i = 0; i < LENGTH(variables); i++)
		if (getenv(variables[i]))
			malt_say("%s does nothing here, since --wrap compiles nothing", variables[i]);
}

struct error *malt_translate(struct malt_job *job, struct option_values *options)
{
	const struct malt_config *config = &job->config;
	recording_set(options, "output", "/dev/null");
	add_stacks(config, options);
	if (malt_flag(config, MALT_LINEAR))
		recording_set(options, "time-unit", "calls");
	if (*malt_text(config, MALT_EXE))
		recording_set(options, "only", "%s", malt_text(config, MALT_EXE));
	if (!malt_flag(config, MALT_CHILDREN))
		recording_set(options, "skip-children", "yes");
	if (!malt_flag(config, MALT_ENABLED))
		recording_set(options, "paused-threads", "yes");
	if (job->log_path)
		recording_set(options, "log-file", "%s", job->log_path);
	tell_of_idle_keys(config);
	TRY(add_wraps(job, options));
	return add_triggers(job, options);
}
