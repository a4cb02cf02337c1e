#include "collect/steering/steering.h"

#include "base/memory.h"
#include "base/units.h"
#include "collect/state.h"

#include <string.h>

#define PROFILE_SUFFIX ".tally"
#define LOG_SUFFIX ".tlog"
#define MIN_LOG_LIMIT_BYTES (64 * KIB)

static size_t filter_bytes(const struct text_list *patterns)
{
	size_t bytes = 0;
	ARRAY_EACH(pattern, patterns)
		bytes += strlen(*pattern) + 2;
	return bytes;
}

struct error *steering_options_check(const struct steering_options *options)
{
	if (options->toggle_signal && options->snapshot_signals >> (options->toggle_signal - 1) & 1)
		return error_new("--toggle-signal and --snapshot-signal need different signals");
	if (options->triggers.every_ns && options->triggers.every_ns < MIN_SNAPSHOT_PERIOD_MS * NS_PER_MS)
		return error_new("--snapshot-every must be at least %d ms", MIN_SNAPSHOT_PERIOD_MS);
	if (filter_bytes(&options->only) + filter_bytes(&options->skip) >= PROGRAM_FILTERS_MAX_BYTES)
		return error_new("the patterns of --only and --skip must together stay under %d bytes",
				 PROGRAM_FILTERS_MAX_BYTES);
	if (options->log_limit_bytes && options->log_limit_bytes < MIN_LOG_LIMIT_BYTES)
		return error_new("--log-limit must be at least %s", format_size(MIN_LOG_LIMIT_BYTES).text);
	return NULL;
}

char *steering_log_path(const struct steering_options *options, const char *profile_path)
{
	if (options->log_path)
		return string_copy(options->log_path);
	if (!options->log && !options->log_free_stacks && !options->log_limit_bytes)
		return NULL;
	const char *dot = strrchr(profile_path, '.');
	size_t length =
		dot && strcmp(dot, PROFILE_SUFFIX) == 0 ? (size_t)(dot - profile_path) : strlen(profile_path);
	return string_format("%.*s" LOG_SUFFIX, (int)length, profile_path);
}

static struct error *start_log(struct collector *collector, const struct steering_options *options)
{
	SCOPED(memory) char *path = steering_log_path(options, collector->options->output_path);
	if (!path)
		return NULL;
	return log_writer_new(collector, path, options->log_limit_bytes, &collector->log_writer);
}

static char *put_filters(struct collector *collector, char *at, const struct text_list *patterns, char sign)
{
	ARRAY_EACH(pattern, patterns) {
		*at++ = sign;
		at = stpcpy(at, *pattern) + 1;
		profile_note(collector->profile, "filtered", 0,
			     sign == FILTER_ONLY ? "Programs were recorded only if chosen, as with --only %s."
						 : "Programs called %s were not recorded (--skip).",
			     *pattern);
	}
	return at;
}

static void choose_ranks(struct collector *collector, const struct rank_choice *choice)
{
	SCOPED(memory) char *list = string_copy("");
	for (const struct rank_range *range = choice->ranges; range < choice->ranges + choice->count;
	     range++) {
		SCOPED(memory) char *before = list;
		list = string_format(range->first == range->last ? "%s,%d" : "%s,%d-%d", before, range->first,
				     range->last);
	}
	collector->control->ranks = *choice;
	profile_note(collector->profile, "filtered", 0, "Ranks other than %s were not recorded (--ranks)%s.",
		     list + 1, collector->options->job ? "" : ", though their resident memory counts");
}

static void start_filters(struct collector *collector, const struct steering_options *options)
{
	char *at = put_filters(collector, collector->control->program_filters, &options->only, FILTER_ONLY);
	put_filters(collector, at, &options->skip, FILTER_SKIP);
	if (options->ranks.count)
		choose_ranks(collector, &options->ranks);
	if (options->ignores_children) {
		collector->settings.only_pid = collector->options->root_pid;
		profile_note(collector->profile, "filtered", 0,
			     "Child processes were not recorded (--skip-children).");
	}
	collector->settings.depth_limit = options->depth_limit;
	if (options->depth_limit)
		profile_note(collector->profile, "depth", 0,
			     "Stacks were cut to their innermost %u frames (--stack-depth).",
			     options->depth_limit - 1);
}

struct error *steering_start(struct collector *collector)
{
	const struct steering_options *options = &collector->options->recording.steering;
	struct wire_settings *settings = &collector->settings;
	start_filters(collector, options);
	triggers_start(collector);
	settings->toggle_signal = (uint8_t)options->toggle_signal;
	settings->snapshot_signals = options->snapshot_signals;
	settings->threads_start_paused = options->threads_start_paused;
	collector->control->thread_was_paused = options->threads_start_paused;
	settings->wants_free_stacks = options->log_free_stacks;
	collector->control->settings = *settings;
	collector->control->mode = options->paused ? MODE_IDLE : MODE_RECORDING;

	collector->profile->run.time_unit = (uint8_t)options->time_unit;
	if (options->time_unit != TIME_NS)
		accounts_count_time(collector->accounts, (enum time_unit)options->time_unit);
	TRY(start_log(collector, options));
	return NULL;
}

void steering_poll(struct collector *collector)
{
	moments_poll(collector);
	requests_serve(collector);
	triggers_poll(collector);
	if (collector->log_writer)
		log_writer_poll(collector->log_writer);
}
