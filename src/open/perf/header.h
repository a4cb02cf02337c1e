/// What a perf.data file says about the whole recording: its events, its machine and its command line.
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "open/perf/cursor.h"

#include <linux/perf_event.h>

enum {
	PERF_MAX_EVENTS = 4096
};

/// The sections after the data that we read. In a pipe they come as records.
enum perf_feature {
	FEATURE_BUILD_IDS = 2,
	FEATURE_HOST = 3,
	FEATURE_KERNEL_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_COMMAND_LINE = 11,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_FOLDER = 24,
};

struct perf_event {
	struct perf_event_attr attr;
	const char *name;
};

/// A zeroed one is empty. Its texts are NULL until they are known.
struct perf_header {
	ARRAY(struct perf_event) events;
	struct map event_of_id; ///< One more than the index.
	const char *host, *kernel_release, *arch;
	struct text_list arguments; ///< perf's own.
	struct string_pool texts;
};

void drop_perf_header(struct perf_header *header);

/// `ids` holds the numbers by which records refer to the event.
MUST_USE struct error *perf_header_add_event(struct perf_header *header, struct cursor attr,
					     struct cursor ids);
void perf_header_name_event(struct perf_header *header, uint64_t id, const char *name);
/// Ignores the features that it does not know.
MUST_USE struct error *perf_header_add_feature(struct perf_header *header, uint64_t feature,
					       struct cursor data);

/// The command that perf ran, whose program had the name `program`; failing that, perf's own command line.
/// perf 7.2 keeps no arguments, and then it is `started`, the program that perf started, unless that is
/// empty. The caller frees it.
char *perf_header_command(const struct perf_header *header, const char *program, const char *started);

/// Whether each count of the event is a page fault.
bool perf_event_counts_faults(const struct perf_event *event);
