/// Checks the options with which a collector is started.
#include "collect/core/options.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

#include <sched.h>
#include <string.h>

#define PROFILE_SUFFIX ".tally"
#define LOG_SUFFIX ".tlog"
#define MIN_LOG_LIMIT_BYTES (64 * KIB)

enum {
	MIN_MAX_STACKS = 1000,
	MIN_MAX_PROCESSES = 16,
	MAX_COLLECTOR_THREADS = 16,
	CORES_PER_COLLECTOR_THREAD = 4,
};

const char *const gauge_names[GAUGE_COUNT + 1] = { "heap", "resident", "virtual", "stack", "system" };

static size_t filter_bytes(const struct text_list *patterns)
{
	size_t bytes = 0;
	ARRAY_EACH(pattern, patterns)
		bytes += strlen(*pattern) + 2;
	return bytes;
}

static struct error *steering_options_check(const struct steering_options *options)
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

uint32_t recording_thread_count(const struct recording_options *options)
{
	if (options->thread_count)
		return (uint32_t)options->thread_count;
	cpu_set_t allowed;
	// The call fails on a machine with more processors than the set holds.
	int core_count =
		sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
	return (uint32_t)LESSER(GREATER(core_count / CORES_PER_COLLECTOR_THREAD, 1), MAX_COLLECTOR_THREADS);
}

struct error *recording_options_check(const struct recording_options *options)
{
	if (options->sample_bytes > GIB)
		return error_new("--sample: the distance between samples can be at most 1 GiB");
	if ((options->leaks || options->holders || options->access) && options->sample_bytes)
		return error_new("--%s has to know every block, so it cannot go with --sample",
				 options->leaks     ? "leaks"
				 : options->holders ? "holders"
						    : "access");
	if (options->max_stacks &&
	    (options->max_stacks < MIN_MAX_STACKS || options->max_stacks > MAX_MAX_STACKS))
		return error_new("--max-stacks must be from %d to %d", MIN_MAX_STACKS, MAX_MAX_STACKS);
	if (options->thread_count > MAX_COLLECTOR_THREADS)
		return error_new("--collector-threads can be at most %d", MAX_COLLECTOR_THREADS);
	if (options->max_processes && options->max_processes < MIN_MAX_PROCESSES)
		return error_new("--max-processes must be at least %d", MIN_MAX_PROCESSES);
	return steering_options_check(&options->steering);
}
