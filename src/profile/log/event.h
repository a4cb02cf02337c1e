/// One event of the event log (.tlog), which lists each allocation and release. docs/log.md describes the
/// file.
///
/// Events refer to the rows of a `struct profile` that has no figures: processes, threads, contexts,
/// resources, sites and their stacks. A process has a new row after each exec, so a row is an address space.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum log_kind {
	LOG_ALLOCATE,
	LOG_RELEASE,
	LOG_RESTORE, ///< A `realloc` failed, so the block that its thread last released is live again.
	LOG_CONTEXT, ///< The thread has entered or left one.
	LOG_MARK,
	LOG_SNAPSHOT,
	LOG_START, ///< Before a process's first event.
	LOG_END, ///< It exits, execs or was killed. Its blocks are no longer live, though it may free some
		 ///< yet.
	LOG_RETURN, ///< The exec failed, which takes back the LOG_END.
	LOG_KIND_COUNT,
};

/// Fields that do not concern the kind are 0.
struct log_event {
	enum log_kind kind;
	uint64_t time_us; ///< Since the start; always real time, and never less than the event before.
	uint32_t process; ///< 0 for marks and snapshots.
	uint32_t thread; ///< 0 for those, and for the events of whole processes.
	uint32_t context; ///< An allocation's own, or else the one that the thread is in.

	uint16_t resource;
	uint64_t id; ///< An address, a descriptor...
	uint64_t size; ///< Only of an allocation.
	uint32_t site; ///< Only of an allocation. It gives the entry point.
	uint32_t node; ///< The stack. A release has one only if the recording was asked for those.

	/// Half of a `realloc`, which is a release and then, unless the size was 0, an allocation.
	bool is_resize;
	uint64_t old_id; ///< For the allocating half: the id that the thread released.
	/// A release of something that was not recorded in this process: older, inherited or made in a pause.
	bool is_unmatched;
	/// A resource's argument such as a path, or a mark's name. Not escaped. NULL if there is none.
	const char *text;
};
