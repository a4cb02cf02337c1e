/// The types and holders of the selected processes at one moment, as --holders or `inspect` found them.
#pragma once

#include "query/query.h"

struct holder_row {
	uint32_t parent; ///< The earlier row that retains all of this one.
	const char *path;
	enum path_kind kind;
	const char *file; ///< Where the variable that it starts from is declared; may be empty.
	uint32_t line;
	struct amount retained;
	uint64_t shared_bytes; ///< The part of `retained` that other paths lead to as well.
	const char *sharers; ///< The main ones of those, each on a line.
	uint32_t type; ///< Of the first block that it leads to, or 0.
};

struct type_row {
	const char *name;
	enum evidence evidence;
	struct amount amount;
	uint64_t retained_bytes; ///< 0 if the tree `is_narrowed`.
};

/// Blocks that a holder retains, and no holder within it. Row 0 of `types`, and LABEL_NONE, stand for
/// several.
struct held_blocks {
	uint32_t holder, type, place;
	struct amount amount;
};

/// Its texts are the profile's, and are not escaped.
struct holder_tree {
	const struct query *query;
	/// Row 0 is the whole heap. Rows of one path in several processes are joined.
	ARRAY(struct holder_row) holders;
	ARRAY(struct type_row) types; ///< Row 0 is a blank.
	ARRAY(struct held_blocks) blocks;
	ARRAY(uint32_t) graphs; ///< The rows of the profile that it was made from.

	/// OCCASION_PEAK takes the largest graph of each process. OCCASION_END takes the last, which is an
	/// earlier one for a process that was killed or still runs; `is_early` then says so.
	enum occasion occasion;
	bool is_early;
	uint64_t time; ///< Of the largest graph.
	struct amount heap; ///< Of the graphs, whatever sites are selected, like the next three.
	uint64_t typed_bytes, explained_bytes;
	uint64_t peak_bytes; ///< The own peaks of their processes, added up.
	uint64_t least_type_bytes, least_path_bytes; ///< What has no row has no more than this.
	size_t missing_count; ///< Selected processes with a heap worth knowing of, and no graph of the
			      ///< moment.
	/// Only some sites are selected, so the figures are of their blocks alone. Those whose site was not
	/// kept, `unplaced_bytes`, are left out.
	bool is_narrowed;
	uint64_t unplaced_bytes;
};

/// Says why the query's profile or moment has no holders.
MUST_USE struct error *holder_tree_check(const struct query *query);
/// At the end of the query's window, and without one at the end. NULL unless the check passes. `query` must
/// outlive the result.
struct holder_tree *holder_tree_new(const struct query *query);
/// The same, but without a window it takes the peak if the heap was much larger then.
struct holder_tree *holder_tree_of_most(const struct query *query);
/// NULL if no selected process has such a graph. `time` is that of a snapshot.
struct holder_tree *holder_tree_at(const struct query *query, enum occasion occasion, uint64_t time);
void holder_tree_free(struct holder_tree *tree);
DEFINE_DROP(holder_tree)

/// "at the end", "near the peak", "at loaded". The caller frees it.
char *holder_tree_when(const struct holder_tree *tree);
/// Whole sentences on what limits its figures; may be empty. The caller frees it.
char *holder_tree_limits(const struct holder_tree *tree);

/// "a", "a and b" or "a, b and c", from names that each have a line. The caller frees it.
char *join_lines(const char *lines);
/// A word for scripts, such as "vtable".
const char *evidence_name(enum evidence evidence);
const char *path_kind_name(enum path_kind kind);
