/// The profile's tables for --leaks: which blocks the program could still reach, from which roots, and the
/// suppressions.
#pragma once

#include "profile/history.h"

/// The settings and the cost of the leak scans. A profile has one.
struct leak_check {
	uint8_t wanted; ///< The run had --leaks.
	uint8_t wanted_holders; ///< The run had --holders.
	uint8_t without_defaults; ///< The built-in suppressions do not apply.
	uint64_t end_scan_count; ///< How many processes were scanned as they ended.
	uint64_t scanned_bytes, scan_ns; ///< Of all scans together.
};

enum leak_class {
	LEAK_DEFINITE, ///< Nothing points to it; or it is the first block of a lost cycle.
	LEAK_INDIRECT, ///< Only lost blocks point to it.
	LEAK_POSSIBLE, ///< Every path from a root has a pointer into the middle of a block.
	LEAK_REACHABLE,
	LEAK_CLASS_COUNT,
};

enum holder_kind {
	HOLDER_GLOBAL,
	HOLDER_STACK, ///< With the thread's registers.
	HOLDER_THREAD_LOCAL,
	HOLDER_MAPPING, ///< Any other memory of the program.
	HOLDER_KIND_COUNT,
};

/// A root, from which the shortest path of pointers leads to some blocks.
struct holder {
	uint8_t kind;
	uint32_t module; ///< Of a global.
	uint64_t address; ///< Of a global, as its ELF file numbers it; 0 for all that have no row of their
			  ///< own.
	text_id name; ///< Of the variable, the thread or the mapping. May be empty.
};

enum {
	/// As `at_end`: the scan came before an interpreter's shutdown, which allocates a little more.
	REACH_BEFORE_SHUTDOWN = 2
};

/// Some of a site's blocks, as one scan found them. Sorted by site. Inherited blocks are left out.
struct reachability {
	uint32_t site;
	uint8_t leak_class;
	uint8_t at_end; ///< Otherwise `time` is that of a snapshot.
	uint32_t holder; ///< Of blocks that are not lost.
	uint32_t leader_site; ///< Of the definitely lost block that indirectly lost ones hang from.
	uint64_t time;
	struct amount amount;
};

/// A rule that hides expected leaks.
struct suppression {
	text_id name;
	/// Lines, innermost first, which match from the allocator's entry point outwards. Each is `...` for
	/// any frames, or `fun:`, `obj:`, `src:` or `any:` and a pattern with wildcards.
	text_id frames;
	uint8_t classes; ///< A bit for each `leak_class` that it hides.
};
