/// The trackers that --track can choose. A new one is a row here, and a file in agent/resources that
/// defines `const struct tracker NAME_tracker`.
#pragma once

/// Name, resources, and what it records.
// clang-format off
#define TRACKERS(X) \
	X(thread, "thread", "threads that were neither joined nor detached") \
	/* The end of the table. */
// clang-format on

enum tracker_number {
#define X(name, resources, summary) TRACKER_##name,
	TRACKERS(X)
#undef X
	TRACKER_COUNT
};

#define TRACKER_BIT(name) (1u << TRACKER_##name)
