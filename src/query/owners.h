/// Ranks who had the resident memory at one moment: the source lines that allocated heap blocks or made
/// mappings, garbage-collected heaps, mapped files and shared memory, all in one list.
///
/// The ledger's parts that belong to nobody, such as freed memory and stacks, have no rows.
#pragma once

#include "query/resident.h"

struct owner {
	/// The user's own line, or LABEL_NONE for memory that is known by a name.
	uint32_t label;
	const char *name; ///< The label's function, a file's name without its folder, or such as "Go heap".
	const char *path; ///< Of a mapped file or of shared memory; otherwise empty.
	const char *note; ///< How it came by the memory, such as "grew the pool of libfoo.so"; or empty.
	enum ledger_part part;
	bool is_runtimes; ///< A garbage-collected heap, or other memory of its runtime, that we cannot see
			  ///< into.
	struct value resident;
	uint32_t site; ///< The largest of those that are added up here, or 0.
	uint64_t site_bytes;
};

struct owners {
	ARRAY(struct owner) rows; ///< Largest first.
	uint64_t total_bytes; ///< Of the whole ledger, which shares are of.
	struct string_pool texts; ///< Private.
};

/// At the moment that the query names, or else at the resident peak; for its processes and sites, whatever
/// its resource. There are no rows if that moment was not measured.
struct owners *owners_new(const struct query *query);
void owners_free(struct owners *owners);
DEFINE_DROP(owners)
