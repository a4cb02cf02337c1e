#include "collect/steering/triggers.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/proc.h"
#include "collect/intake/reader.h"
#include "wire/trackers.h"

enum {
	READING_PERIOD_US = 10 * 1000,
	READING_PERIOD_PER_PROCESS_US = 1000,
	UNGROWN_STACK_BYTES = 256 << 10, ///< The kernel maps up to this much of a stack that is hardly used.
};

const char *const gauge_names[GAUGE_COUNT + 1] = { "heap", "resident", "virtual", "stack", "system" };

static const struct trigger_options *options_of(const struct collector *collector)
{
	return &collector->options->recording.steering.triggers;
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

static void see_gauge(struct collector *collector, enum gauge_kind gauge, uint64_t bytes)
{
	const struct threshold_list *thresholds = &options_of(collector)->thresholds;
	for (size_t i = 0; i < thresholds->count; i++) {
		struct threshold threshold = thresholds->items[i];
		bool *has_fired = &collector->triggers.has_fired[i];
		if (threshold.gauge != gauge)
			continue;
		if (!*has_fired && bytes >= threshold.bytes)
			moments_add_triggered(collector, gauge_names[gauge]);
		*has_fired = bytes >= (*has_fired ? rearming_bytes(threshold) : threshold.bytes);
	}
}

/// Also sets the bounds between which the heap's size concerns no trigger.
static void see_heap(void *context, uint64_t live_bytes)
{
	struct collector *collector = context;
	struct accounts_observers *bounds = &collector->accounts->observers;
	const struct trigger_options *options = options_of(collector);
	struct triggers *triggers = &collector->triggers;
	if (options->growth_bytes && live_bytes >= triggers->next_growth_bytes) {
		triggers->next_growth_bytes =
			live_bytes - live_bytes % options->growth_bytes + options->growth_bytes;
		moments_add_triggered(collector, "growth");
	}
	see_gauge(collector, GAUGE_HEAP, live_bytes);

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

void triggers_start(struct collector *collector)
{
	const struct trigger_options *options = options_of(collector);
	if (has_threshold(options, GAUGE_STACK))
		collector->settings.trackers |= TRACKER_BIT(stack);
	collector->triggers = (struct triggers){
		.next_timer_ns = options->every_ns ? options->every_ns : UINT64_MAX,
		.next_growth_bytes = options->growth_bytes ? options->growth_bytes : UINT64_MAX,
		.after_has_fired = !options->after_ns,
	};
	if (options->growth_bytes || has_threshold(options, GAUGE_HEAP)) {
		collector->accounts->observers.heap_crossed = see_heap;
		collector->accounts->observers.heap_context = collector;
	}
}

struct reading {
	struct collector *collector;
	struct pid_list pids;
	uint64_t bytes[GAUGE_COUNT];
};

static void enter_reading(void *argument)
{
	SCOPED(memory) struct reading *reading = argument;
	// An agent maps a long span for an instant to reach a new ring, so this size must be seen twice.
	uint64_t *earlier_bytes = &reading->collector->triggers.virtual_bytes,
		 bytes = reading->bytes[GAUGE_VIRTUAL];
	reading->bytes[GAUGE_VIRTUAL] = LESSER(bytes, *earlier_bytes);
	*earlier_bytes = bytes;
	for (enum gauge_kind gauge = GAUGE_RESIDENT; gauge < GAUGE_COUNT; gauge++)
		see_gauge(reading->collector, gauge, reading->bytes[gauge]);
	reading->collector->triggers.is_reading = false;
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
	collector_post(reading->collector, enter_reading, reading);
}

static void start_reading(struct collector *collector)
{
	struct reading *reading = NEW(struct reading);
	reading->collector = collector;
	// Until its first exec, the root is still a copy of heaptally.
	ARRAY_EACH(process, &collector->tree.processes)
		if ((*process)->image || !(*process)->exec_pending ||
		    (*process)->exec_verdict != VERDICT_LOADS)
			array_add(&reading->pids, (*process)->pid);
	ARRAY_EACH(reader, &collector->readers)
		raise_to(&reading->bytes[GAUGE_STACK],
			 collector->profile->threads.items[(*reader)->actor.thread].stack_seen_bytes);
	collector->triggers.is_reading = true;
	collector->triggers.next_reading_us =
		collector->accounts->clock.now_us +
		GREATER((size_t)READING_PERIOD_US, reading->pids.count * READING_PERIOD_PER_PROCESS_US);
	worker_post(collector->io_worker, take_reading, reading);
}

void triggers_poll(struct collector *collector)
{
	const struct trigger_options *options = options_of(collector);
	struct triggers *triggers = &collector->triggers;
	uint64_t now_us = collector->accounts->clock.now_us, now_ns = now_us * NS_PER_US;
	if (!triggers->after_has_fired && now_ns >= options->after_ns) {
		triggers->after_has_fired = true;
		moments_add_triggered(collector, "after");
	}
	if (options->after_calls && !triggers->calls_have_fired &&
	    collector->accounts->chart.current.calls >= options->after_calls) {
		triggers->calls_have_fired = true;
		moments_add_triggered(collector, "calls");
	}
	if (options->every_ns && now_ns >= triggers->next_timer_ns) {
		triggers->next_timer_ns = now_ns - now_ns % options->every_ns + options->every_ns;
		moments_add_triggered(collector, "every");
	}
	if (triggers->is_reading || now_us < triggers->next_reading_us)
		return;
	for (enum gauge_kind gauge = GAUGE_RESIDENT; gauge < GAUGE_COUNT && !triggers->is_reading; gauge++)
		if (has_threshold(options, gauge))
			start_reading(collector);
}
