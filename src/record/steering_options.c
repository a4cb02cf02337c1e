/// The options for pauses, snapshots, filters and the event log.
#include "record/options.h"

#include "base/memory.h"
#include "base/units.h"
#include "collect/core/options.h"

#include <ctype.h>
#include <signal.h>
#include <string.h>

#define FIELD(name) offsetof(struct steering_options, name)

enum {
	MAX_STACK_DEPTH = 60000
};

struct error *parse_pid(const char *text, int32_t *pid)
{
	uint64_t number = 0;
	SCOPED(error) struct error *err = parse_count(text, &number);
	if (err || !number || number > INT32_MAX)
		return error_new("'%s' is not a process id", text);
	*pid = (int32_t)number;
	return NULL;
}

/// Signals that cannot be caught, or that report a fault, are not offered.
static struct error *parse_signal(const char *text, void *field)
{
	static const struct {
		const char *name;
		int number;
	} signals[] = { { "USR1", SIGUSR1 }, { "USR2", SIGUSR2 },   { "HUP", SIGHUP },   { "INT", SIGINT },
			{ "QUIT", SIGQUIT }, { "TERM", SIGTERM },   { "ALRM", SIGALRM }, { "PROF", SIGPROF },
			{ "URG", SIGURG },   { "WINCH", SIGWINCH }, { "PWR", SIGPWR } };
	const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
	bool is_real_time = strncasecmp(name, "RTMIN", 5) == 0;
	char *end;
	long number = strtol(is_real_time ? name + 5 : name, &end, 10);
	number = *end || number < 0 || number > SIGRTMAX ? 0 : number + (is_real_time ? SIGRTMIN : 0);
	bool is_known = number >= SIGRTMIN && number <= SIGRTMAX;
	for (size_t i = 0; i < LENGTH(signals); i++) {
		if (strcasecmp(name, signals[i].name) == 0 || number == signals[i].number) {
			number = signals[i].number;
			is_known = true;
		}
	}
	if (!is_known)
		return error_new("'%s' is not a signal that can be used; choose USR1, USR2, HUP, INT, QUIT, "
				 "TERM, ALRM, "
				 "PROF, URG, WINCH, PWR or RTMIN+N",
				 text);
	*(int *)field = (int)number;
	return NULL;
}

static struct error *add_signal(const char *text, void *field)
{
	int number = 1;
	TRY(parse_signal(text, &number));
	*(uint64_t *)field |= UINT64_C(1) << (number - 1);
	return NULL;
}

static struct error *parse_limit(const char *text, uint64_t *bytes)
{
	if (!strchr(text, '%'))
		return parse_size(text, bytes);
	char *end;
	double percent = strtod(text, &end);
	if (end == text || end[strspn(end, " %")] || !(percent > 0 && percent <= 100))
		return error_new("'%s' is not a percentage above 0 and up to 100", text);
	*bytes = (uint64_t)((double)sysconf(_SC_PHYS_PAGES) * getpagesize() * percent / 100);
	return NULL;
}

static struct error *parse_threshold(const char *text, void *field)
{
	struct threshold_list *list = field;
	const char *equals = strchr(text, '=');
	SCOPED(memory) char *name = string_copy_n(text, strcspn(text, "= \t"));
	struct threshold threshold = { GAUGE_HEAP };
	while (strcasecmp(name, "requested") != 0 && threshold.gauge < GAUGE_COUNT &&
	       strcasecmp(name, gauge_names[threshold.gauge]) != 0)
		threshold.gauge++;
	SCOPED(memory) char *choices = option_choices_text(gauge_names);
	if (!equals || threshold.gauge == GAUGE_COUNT)
		return error_new("'%s' is not a threshold; write WHAT=SIZE, where WHAT is %s", text, choices);
	if (threshold.gauge == GAUGE_STACK && strchr(equals, '%'))
		return error_new("a stack's threshold must be a size, such as stack=4M");
	TRY(parse_limit(equals + 1, &threshold.bytes));
	if (!threshold.bytes)
		return error_new("a threshold must be above 0");
	if (list->count == MAX_THRESHOLDS)
		return error_new("there can be at most %d thresholds", MAX_THRESHOLDS);
	list->items[list->count++] = threshold;
	return NULL;
}

static struct error *parse_depth(const char *text, void *field)
{
	uint64_t depth = 0;
	if (strcasecmp(text, "none") != 0)
		TRY(parse_count(text, &depth));
	if (depth > MAX_STACK_DEPTH)
		return error_new("it can be at most %s", format_count(MAX_STACK_DEPTH).text);
	*(uint32_t *)field = (uint32_t)depth + 1;
	return NULL;
}

/// Moves `*at` past the number and the blanks around it.
static bool take_rank(const char **at, int32_t *rank)
{
	char *end;
	*at += strspn(*at, " \t");
	unsigned long number = strtoul(*at, &end, 10);
	if (!isdigit((unsigned char)**at) || number > INT32_MAX)
		return false;
	*rank = (int32_t)number;
	*at = end + strspn(end, " \t");
	return true;
}

static bool take_range(const char **at, struct rank_range *range)
{
	if (!take_rank(at, &range->first))
		return false;
	range->last = range->first;
	if (**at != '-')
		return true;
	++*at;
	return take_rank(at, &range->last) && range->first <= range->last;
}

static struct error *add_ranks(const char *text, void *field)
{
	struct rank_filter *filter = field;
	for (const char *at = text;; at++) {
		struct rank_range range;
		if (!take_range(&at, &range) || (*at && *at != ','))
			return error_new("'%s' is not a list of ranks, such as 1,2-4,6", text);
		if (filter->count == MAX_RANK_RANGES)
			return error_new("there can be at most %d numbers and ranges", MAX_RANK_RANGES);
		filter->ranges[filter->count++] = range;
		if (!*at)
			return NULL;
	}
}

static const char *const time_units[] = { "seconds", "calls", "bytes", NULL };

static const struct option_spec moment_rows[] = {
	{ "paused", 0, NULL,
	  "record no allocation until `ctl PID start`, the toggle signal or heaptally_start()", OPTION_FLAG,
	  FIELD(paused) },
	{ "paused-threads", 0, NULL,
	  "record no allocation of a thread until it calls heaptally_resume_thread()", OPTION_FLAG,
	  FIELD(threads_start_paused) },
	{ "toggle-signal", 0, "SIGNAL",
	  "start or stop recording when the program gets this signal, such as USR1", OPTION_CUSTOM,
	  FIELD(toggle_signal), .parse = parse_signal },
	{ "snapshot-signal", 0, "SIGNAL",
	  "take a snapshot when the program gets this signal; may be repeated", OPTION_CUSTOM,
	  FIELD(snapshot_signals), .parse = add_signal },
	{ "snapshot-calls", 0, NULL, "take one snapshot after this many allocations", OPTION_COUNT,
	  FIELD(triggers.after_calls) },
	{ "snapshot-after", 0, NULL, "take one snapshot after this time", OPTION_DURATION,
	  FIELD(triggers.after_ns) },
	{ "snapshot-every", 0, NULL, "take a snapshot this often", OPTION_DURATION,
	  FIELD(triggers.every_ns) },
	{ "snapshot-growth", 0, NULL,
	  "take a snapshot when the heap first reaches each multiple of this size", OPTION_SIZE,
	  FIELD(triggers.growth_bytes) },
	{ "snapshot-above", 0, "WHAT=LIMIT",
	  "take a snapshot when heap, resident, virtual, stack or system memory reaches a size, or a "
	  "percentage of "
	  "the machine's RAM; may be repeated",
	  OPTION_CUSTOM, FIELD(triggers.thresholds), .parse = parse_threshold },
	{ "time-unit", 0, "UNIT", "what time is counted in; allocations repeat between runs", OPTION_CHOICE,
	  FIELD(time_unit), time_units },
	{ 0 },
};

static const struct option_spec filter_rows[] = {
	{ "only", 0, "PROGRAM", "record only programs of this name, which may hold * and ?", OPTION_LIST,
	  FIELD(only) },
	{ "skip", 0, "PROGRAM", "do not record programs of this name, but still what they start", OPTION_LIST,
	  FIELD(skip) },
	{ "skip-children", 0, NULL, "record only the first process, through any exec", OPTION_FLAG,
	  FIELD(ignores_children) },
	{ "ranks", 0, "LIST", "record only these ranks of an MPI job, such as 1,2-4,6", OPTION_CUSTOM,
	  FIELD(ranks), .parse = add_ranks },
	{ "stack-depth", 0, "N", "keep only the innermost N frames of each stack, or none", OPTION_CUSTOM,
	  FIELD(depth_limit), .parse = parse_depth },
	{ "redact", 0, NULL, "keep arguments, hosts and paths out of the profile and the log", OPTION_FLAG,
	  FIELD(redact) },
	{ 0 },
};

static const struct option_spec log_rows[] = {
	{ "log", 0, NULL, "also write every event to a .tlog file beside the profile, for `heaptally log`",
	  OPTION_FLAG, FIELD(log) },
	{ "log-file", 0, "FILE", "write the log to this file", OPTION_TEXT, FIELD(log_path),
	  .file = FILE_WRITTEN },
	{ "log-free-stacks", 0, NULL, "log the stacks of frees too", OPTION_FLAG, FIELD(log_free_stacks) },
	{ "log-limit", 0, NULL, "stop logging at this size; the profile stays whole", OPTION_SIZE,
	  FIELD(log_limit_bytes) },
	{ 0 },
};

const struct option_group moment_options = { "Pauses and snapshots", moment_rows };
const struct option_group filter_options = { "Filters", filter_rows };
const struct option_group event_log_options = { "Event log", log_rows };
