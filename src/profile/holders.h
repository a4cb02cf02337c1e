/// The profile's tables for --holders: what the blocks of a process were at one moment, and what kept them
/// alive. They hold names from the program's code, and none of its data. Inherited blocks count for nothing.
#pragma once

#include "profile/history.h"

/// One process at one moment.
struct heap_graph {
	uint32_t process;
	uint8_t occasion; ///< An `enum occasion`. OCCASION_PEAK is near the process's own heap peak.
	uint64_t time; ///< For OCCASION_MOMENT, that of the snapshot.
	struct amount heap;
	uint64_t typed_bytes; ///< Of the blocks whose type has better evidence than their content.
	uint64_t explained_bytes; ///< Of those, and of the others that a named variable retains.
	/// No type or path that is missing from the tables had more than this.
	uint64_t least_type_bytes, least_path_bytes;
	uint64_t pointer_count;
	uint64_t stop_ns, work_ns; ///< How long the process was read, and how long the rest took.
};

/// Why a block has its type, from the weakest to the strongest.
enum evidence {
	EVIDENCE_CONTENT, ///< The name only says what its words look like.
	EVIDENCE_STACK, ///< The template arguments of the function that allocated it.
	EVIDENCE_DEBUG_INFO, ///< A typed pointer leads to it.
	EVIDENCE_VTABLE,
	EVIDENCE_RUNTIME, ///< Its header.
	EVIDENCE_COUNT,
};

struct object_type {
	uint32_t graph;
	text_id name;
	uint8_t evidence; ///< That of most of its bytes.
	struct amount amount;
	uint64_t retained_bytes; ///< With all that only its blocks keep alive, each byte once.
};

/// What a path starts from.
enum path_kind {
	PATH_MEMBER, ///< Only while a graph is made: no start.
	PATH_GLOBAL, ///< A variable, native or of a script.
	PATH_LOCAL,
	PATH_THREAD_LOCAL,
	/// From here on, the name is ours and stands in brackets.
	PATH_RUNTIME,
	PATH_UNNAMED_GLOBALS,
	PATH_STACK,
	PATH_MAPPING,
	PATH_WEAK,
	PATH_GARBAGE,
	PATH_LOST,
	PATH_KIND_COUNT,
};

/// The blocks that one path of members leads to, with all that only they keep alive.
struct holder_path {
	uint32_t graph;
	/// The earlier row that retains all of this one, or 0. Unless the blocks are shared, `path` goes on
	/// from that row's.
	uint32_t parent;
	text_id path; ///< Such as "server->expired[*]->body".
	uint8_t kind;
	text_id file; ///< Where the variable that it starts from is declared; may be empty.
	uint32_t line;
	struct amount retained;
	uint64_t shared_bytes; ///< The part of `retained` that other paths lead to as well.
	text_id sharers; ///< The main ones of those, each on a line.
	uint32_t type; ///< Of the first block that it leads to, or 0.
};

/// Blocks of one type and site that a path retains, and no path within it that has a row. A path, type or
/// site of 0 stands for several small ones, or is unknown.
struct holder_part {
	uint32_t path, type, site;
	struct amount amount;
	uint32_t graph;
};

/// Lost cycles of counted references that go through the same members.
struct lost_cycle {
	uint32_t graph;
	text_id type; ///< Of its first block.
	text_id members; ///< Such as "Peer::partner", each on a line. Empty without debug information.
	uint32_t site; ///< Of the first block of the largest.
	uint64_t cycle_count;
	struct amount retained;
};

static inline bool path_kind_is_variable(enum path_kind kind)
{
	return kind < PATH_RUNTIME;
}
