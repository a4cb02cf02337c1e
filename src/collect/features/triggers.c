/// Takes snapshots by the clock, and when memory grows or passes a threshold.
#include "base/file.h"
#include "base/memory.h"
#include "base/proc.h"
#include "collect/features/moments.h"
#include "wire/trackers.h"

enum {
	READING_PERIOD_US = 10 * 1000,
	READING_PERIOD_PER_PROCESS_US = 1000,
	UNGROWN_STACK_BYTES = 256 << 10, ///< The kernel maps up to this much of a stack that is hardly used.
};

struct triggers {
	struct collector *collector;
	uint64_t next_timer_ns, next_growth_bytes, next_reading_us;
	uint64_t virtual_bytes; ///< At the last reading.
	bool after_has_fired, calls_have_fired, is_reading;
	bool has_fired[MAX_THRESHOLDS];
};

static const struct trigger_options *options_of(const struct triggers *triggers)
{
	return &triggers->collector->options->recording.steering.triggers;
}

static bool has_threshold(const struct trigger_options *options, enum gauge_kind gauge)
{
	for (size_t i = 0; i < options->thresholds.count; i++)
		if (options->thresholds.items[i].gauge == gauge)
			return true;
	return false;
}

/// A threshold fires again only after a fall by a tenth, so a size that hovers around it takes one snapshot.
static uint64_t rearming_bytes(struct threshold threshold)
{
	return threshold.bytes - threshold.bytes / 10;
}

static void see_gauge(struct triggers *triggers, enum gauge_kind gauge, uint64_t bytes)
{
	const struct threshold_list *thresholds = &options_of(triggers)->thresholds;
	for (size_t i = 0; i < thresholds->count; i++) {
		struct threshold threshold = thresholds->items[i];
		bool *has_fired = &triggers->has_fired[i];
		if (threshold.gauge != gauge)
			continue;
		if (!*has_fired && bytes >= threshold.bytes)
			moments_add_triggered(triggers->collector, gauge_names[gauge]);
		*has_fired = bytes >= (*has_fired ? rearming_bytes(threshold) : threshold.bytes);
	}
}

/// Also sets the bounds between which the heap's size concerns no trigger.
static void see_heap(void *context, uint64_t live_bytes)
{
	struct triggers *triggers = context;
	struct accounts_observers *bounds = &triggers->collector->accounts->observers;
	const struct trigger_options *options = options_of(triggers);
	if (options->growth_bytes && live_bytes >= triggers->next_growth_bytes) {
		triggers->next_growth_bytes =
			live_bytes - live_bytes % options->growth_bytes + options->growth_bytes;
		moments_add_triggered(triggers->collector, "growth");
	}
	see_gauge(triggers, GAUGE_HEAP, live_bytes);

	bounds->heap_low_bytes = 0;
	bounds->heap_high_bytes = triggers->next_growth_bytes;
	for (size_t i = 0; i < options->thresholds.count; i++) {
		struct threshold threshold = options->thresholds.items[i];
		if (threshold.gauge == GAUGE_HEAP && triggers->has_fired[i])
			raise_to(&bounds->heap_low_bytes, rearming_bytes(threshold));
		else if (threshold.gauge == GAUGE_HEAP)
			bounds->heap_high_bytes = LESSER(bounds->heap_high_bytes, threshold.bytes);
	}
}

static struct error *start(void *state, struct collector *collector)
{
	const struct trigger_options *options = &collector->options->recording.steering.triggers;
	if (has_threshold(options, GAUGE_STACK))
		collector->settings.trackers |= TRACKER_BIT(stack);
	*(struct triggers *)state = (struct triggers){
		.collector = collector,
		.next_timer_ns = options->every_ns ? options->every_ns : UINT64_MAX,
		.next_growth_bytes = options->growth_bytes ? options->growth_bytes : UINT64_MAX,
		.after_has_fired = !options->after_ns,
	};
	if (options->growth_bytes || has_threshold(options, GAUGE_HEAP)) {
		collector->accounts->observers.heap_crossed = see_heap;
		collector->accounts->observers.heap_context = state;
	}
	return NULL;
}

/// The sizes that come from /proc, which a worker reads.
struct reading {
	struct triggers *triggers;
	struct pid_list pids;
	uint64_t bytes[GAUGE_COUNT];
};

static void enter_reading(void *argument)
{
	SCOPED(memory) struct reading *reading = argument;
	// An agent maps a long span for an instant to reach a new ring, so this size must be seen twice.
	uint64_t *earlier_bytes = &reading->triggers->virtual_bytes, bytes = reading->bytes[GAUGE_VIRTUAL];
	reading->bytes[GAUGE_VIRTUAL] = LESSER(bytes, *earlier_bytes);
	*earlier_bytes = bytes;
	// A system that is full already would use up its threshold before the program has begun.
	for (enum gauge_kind gauge = GAUGE_RESIDENT; gauge < GAUGE_COUNT && reading->pids.count; gauge++)
		see_gauge(reading->triggers, gauge, reading->bytes[gauge]);
	reading->triggers->is_reading = false;
	array_free(&reading->pids);
}

static void take_reading(void *argument)
{
	struct reading *reading = argument;
	char text[4096];
	ARRAY_EACH(pid, &reading->pids) {
		struct proc_usage usage;
		if (!proc_read_usage(*pid, &usage))
			continue;
		reading->bytes[GAUGE_RESIDENT] += proc_usage_resident(&usage);
		reading->bytes[GAUGE_VIRTUAL] += usage.virtual_bytes;
		if (usage.stack_bytes > UNGROWN_STACK_BYTES)
			raise_to(&reading->bytes[GAUGE_STACK], usage.stack_bytes);
	}
	if (file_peek(text, sizeof text, "/proc/meminfo"))
		reading->bytes[GAUGE_SYSTEM] =
			proc_field(text, "MemTotal:") - proc_field(text, "MemAvailable:");
	collector_post(reading->triggers->collector, enter_reading, reading);
}

static void start_reading(struct triggers *triggers)
{
	struct collector *collector = triggers->collector;
	struct reading *reading = NEW(struct reading);
	reading->triggers = triggers;
	// Until its first exec, the root is still a copy of heaptally.
	ARRAY_EACH(process, &collector->tree.processes)
		if ((*process)->image || !(*process)->exec_pending ||
		    (*process)->exec_preload_status != PRELOAD_OK)
			array_add(&reading->pids, (*process)->pid);
	ARRAY_EACH(reader, &collector->intake.readers)
		raise_to(&reading->bytes[GAUGE_STACK],
			 collector->profile->threads.items[(*reader)->actor.thread].stack_seen_bytes);
	triggers->is_reading = true;
	triggers->next_reading_us =
		collector->accounts->clock.now_us +
		GREATER((size_t)READING_PERIOD_US, reading->pids.count * READING_PERIOD_PER_PROCESS_US);
	worker_post(collector->io_worker, take_reading, reading);
}

static void fire_due(void *state)
{
	struct triggers *triggers = state;
	const struct collector *collector = triggers->collector;
	const struct trigger_options *options = options_of(triggers);
	uint64_t now_us = collector->accounts->clock.now_us, now_ns = now_us * NS_PER_US;
	if (!triggers->after_has_fired && now_ns >= options->after_ns) {
		triggers->after_has_fired = true;
		moments_add_triggered(triggers->collector, "after");
	}
	if (options->after_calls && !triggers->calls_have_fired &&
	    collector->accounts->chart.current.calls >= options->after_calls) {
		triggers->calls_have_fired = true;
		moments_add_triggered(triggers->collector, "calls");
	}
	if (options->every_ns && now_ns >= triggers->next_timer_ns) {
		triggers->next_timer_ns = now_ns - now_ns % options->every_ns + options->every_ns;
		moments_add_triggered(triggers->collector, "every");
	}
	if (triggers->is_reading || now_us < triggers->next_reading_us)
		return;
	for (enum gauge_kind gauge = GAUGE_RESIDENT; gauge < GAUGE_COUNT && !triggers->is_reading; gauge++)
		if (has_threshold(options, gauge))
			start_reading(triggers);
}

const struct feature triggers_feature = { sizeof(struct triggers), .start = start, .round = fire_due };
