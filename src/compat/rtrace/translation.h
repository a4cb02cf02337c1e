/// Translates the events of heaptally's log into those of sp-rtrace.
#pragma once

#include "open/rtrace/trace.h"
#include "profile/log/reader.h"

/// The marks that the collector sets.
#define PAUSE_MARK "paused"
#define RESUME_MARK "resumed"

struct translation_options {
	struct text_list modules; ///< Their names, as for --track.
	bool has_heap; ///< Otherwise the heap's events are left out.
	bool starts_on, has_timestamps;
	uint64_t depth;
	ARRAY(uint64_t) monitored_sizes; ///< If there are any, other events get no backtrace.
	uint64_t started_ns; ///< By the monotonic clock.
};

/// A trace has no addresses of ours to keep, so each position-independent file gets a place that is made up.
struct placed_module {
	struct trace_mapping mapping; ///< Without a path until it is needed.
	uint64_t bias;
};

/// Start with the first two fields set.
struct translation {
	const struct translation_options *options;
	struct log_reader *log;

	struct trace tables; ///< Modules, contexts and resources.
	size_t closed_period_count; ///< How often tracing went from on to off.

	// The rest is private.
	const struct profile *profile;
	ARRAY(const struct resource_style *) styles;
	ARRAY(uint32_t) masks;
	ARRAY(struct placed_module) modules;
	struct map failed_resizes, stream_descriptors;
	struct buffer arguments;
	uint64_t frames[TRACE_MAX_FRAMES];
};

/// Reads the log once, and rewinds it.
void translation_prepare(struct translation *translation);
/// False if a trace has no such event. `position` counts the log's events from 0. `out` is valid until the
/// next call.
bool translation_convert(struct translation *translation, const struct log_event *event, uint64_t position,
			 struct trace_event *out);
/// Calls `visit` with the module of each frame that translation_convert() gives for `node`.
void translation_each_module(struct translation *translation, uint32_t node,
			     void (*visit)(uint32_t module, const struct trace_mapping *mapping,
					   void *context),
			     void *context);
/// Whether tracing is on after `event`.
bool translation_is_on(const struct log_event *event, bool was_on);
void drop_translation(struct translation *translation);
