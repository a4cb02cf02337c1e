/// Names the addresses of one module, and remembers them after its files are closed.
#pragma once

#include "symbols/batch.h"
#include "symbols/debug_info.h"

struct module_reader {
	/// What has been resolved, as the frames and places of a profile of its own.
	struct profile *known;
	enum module_names source;
	char *detail; ///< For `module.names_detail`.
	bool has_file; ///< A file that matches was found when last needed, whatever it holds.
	bool is_partial; ///< A part of the debug information is missing.

	// The rest is private.
	struct map frame_by_address;
	struct place_index places;
	struct module_files *files;
	struct symbol_table *symbols;
	struct debug_info *debug_info;
	char *cache_key;
};

/// How to find a module's files, and whom to tell of progress.
struct resolve_options {
	struct search_path search;
	bool use_cache;
	void (*advance)(void *context, size_t address_count);
	void *context;
};

struct module_reader *module_reader_new(void);
void module_reader_free(struct module_reader *reader);

/// Resolves the addresses in `batch` that are new, and leaves the batch in disorder.
void module_reader_resolve(struct module_reader *reader, const struct profile *profile,
			   const struct module *module, struct batch *batch,
			   const struct resolve_options *resolving);
/// The place in `known` of an address that has been resolved, or 0.
uint32_t module_reader_place(const struct module_reader *reader, uint64_t address);

/// Roughly the memory that its open files take; 0 if they are closed.
size_t module_reader_open_bytes(const struct module_reader *reader);
void module_reader_close(struct module_reader *reader);
