/// Finds and opens the files that describe a module, and only those that match the one that ran.
#pragma once

#include "profile/profile.h"
#include "symbols/elf_file.h"
#include "symbols/remote.h"

struct search_path {
	const char *const *debug_dirs; ///< Ends with NULL; may be NULL.
	const char *sysroot; ///< May be NULL.
	struct remote *remote; ///< Asked last. May be NULL.
};

/// Any of these may be NULL.
struct module_files {
	union {
		struct {
			struct elf_file *binary;
			struct elf_file
				*separate; ///< A debug file. It can stand in for a binary that is gone.
			struct elf_file *shared; ///< What dwz moved out of the debug information.
			struct elf_file
				*embedded; ///< MiniDebugInfo, opened only when there is no full symbol table.
		};
		struct elf_file *all[4];
	};
	bool lacks_shared;
	/// What was missing or refused, and where we looked: clauses that each start with "; ".
	char *search_log;
};

/// Never NULL. It reads headers only, unless a checksum must be compared.
struct module_files *module_files_open(const struct profile *profile, const struct module *module,
				       const struct search_path *search);
void module_files_free(struct module_files *files);
DEFINE_DROP(module_files)

/// The file that holds the DWARF, or NULL.
struct elf_file *module_files_dwarf(const struct module_files *files);
/// These do for all the files what elf_file.h describes for one.
bool module_files_changed(const struct module_files *files);
void module_files_release_pages(const struct module_files *files);
size_t module_files_inflated_bytes(const struct module_files *files);
