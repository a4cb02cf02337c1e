/// Takes snapshots by the clock, and when memory grows or passes a limit.
#pragma once

#include "base/array.h"

struct collector;

enum gauge_kind {
	GAUGE_HEAP,
	GAUGE_RESIDENT,
	GAUGE_VIRTUAL,
	GAUGE_STACK,
	GAUGE_SYSTEM,
	GAUGE_COUNT,
};

enum {
	MAX_THRESHOLDS = 32,
	MIN_SNAPSHOT_PERIOD_MS = 100,
};

/// By `enum gauge_kind`, and ended by NULL. They name the snapshots too.
extern const char *const gauge_names[GAUGE_COUNT + 1];

struct threshold {
	enum gauge_kind gauge;
	uint64_t bytes;
};

struct threshold_list {
	struct threshold items[MAX_THRESHOLDS];
	size_t count;
};

/// Zeroes are off.
struct trigger_options {
	uint64_t after_ns, every_ns, growth_bytes, after_calls;
	struct threshold_list thresholds;
};

struct triggers {
	uint64_t next_timer_ns, next_growth_bytes, next_reading_us;
	uint64_t virtual_bytes; ///< At the last reading.
	bool after_has_fired, calls_have_fired, is_reading;
	bool has_fired[MAX_THRESHOLDS];
};

void triggers_start(struct collector *collector);
/// Between rounds.
void triggers_poll(struct collector *collector);
