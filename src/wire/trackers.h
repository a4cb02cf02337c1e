/// The trackers that --track can choose. A new one is a row here, and a file in agent/resources that
/// defines `const struct tracker NAME_tracker`.
#pragma once

/// Name, resources, and what it records.
// clang-format off
#define TRACKERS(X) \
	X(file, "fd fp", "descriptors and streams, with their paths or addresses") \
	X(shmposix, "pshmobj pshmfd pshmmap fshmmap shmmap", "POSIX shared memory, and mappings by their source") \
	X(shmsysv, "segment address control", "System V shared memory") \
	X(gobject, "gobject", "GObject instances, by type") \
	X(qobject, "qobject", "QObject instances of Qt 5 and 6") \
	X(memtransfer, "memtransfer", "bytes that memcpy, memset, strcpy and their kin move") \
	X(thread, "thread", "threads that were neither joined nor detached") \
	X(mapping, "mapping", "the program's own mmap, mremap and brk, by kind") \
	X(stack, "-", "how deep each thread's stack gets, and its frames") \
	X(globals, "-", "all global and thread-local variables") \
	X(pagemap, "-", "the state of each page, at the end and at snapshots") \
	/* The end of the table. */
// clang-format on

enum tracker_number {
#define X(name, resources, summary) TRACKER_##name,
	TRACKERS(X)
#undef X
	TRACKER_COUNT
};

#define TRACKER_BIT(name) (1u << TRACKER_##name)
