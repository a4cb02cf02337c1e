/// An ELF file, mapped for reading. Used by one thread at a time.
#pragma once

#include "base/error.h"

#include <gelf.h>
#include <stdbool.h>
#include <sys/stat.h>

struct bytes {
	const uint8_t *start;
	size_t size;
};

struct elf_file {
	char *path;
	char *build_id; ///< In hexadecimal; empty if it has none.
	Elf *elf;
	int fd; ///< -1 for a file that was embedded in another.
	bool is_mapped; ///< False on the few file systems that can only read.
	struct stat status; ///< When it was opened.
	size_t inflated_bytes; ///< The memory that it holds beside the mapping.
	struct inflated *inflated;
};

/// Errors do not name the path. One that does not exist gives ENOENT or ENOTDIR.
MUST_USE struct error *elf_file_open(const char *path, struct elf_file **out);
/// Reads a duplicate of `fd`, and calls it `path`.
MUST_USE struct error *elf_file_from_fd(int fd, const char *path, struct elf_file **out);
/// The file of symbols in `.gnu_debugdata` (MiniDebugInfo), or NULL.
struct elf_file *elf_file_open_embedded(const struct elf_file *file);
void elf_file_free(struct elf_file *file);
DEFINE_DROP(elf_file)

/// NULL if it is absent or has no contents in this file. `.debug_x` finds `.zdebug_x` as well.
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name);
/// The section's contents as they stand, compressed or not; empty if there are none.
struct bytes elf_file_bytes(const struct elf_file *file, const char *name);
/// Inflates the compressed sections in `names`, which ends with NULL, and hides all other compressed
/// ones, since libdw would inflate every section that it knows.
MUST_USE struct error *elf_file_inflate_only(struct elf_file *file, const char *const *names);

/// The lowest address of any code.
uint64_t elf_file_code_start(const struct elf_file *file);
uint64_t elf_file_modified_ns(const struct elf_file *file);
/// The checksum that `.gnu_debuglink` holds.
uint32_t elf_file_crc(const struct elf_file *file);
/// True once the file has been written to. Reading on could then give wrong bytes, or SIGBUS.
bool elf_file_changed(const struct elf_file *file);
/// Takes the mapping's pages out of this process's resident memory. They come back on use.
void elf_file_release_pages(const struct elf_file *file);

/// The caller frees the result.
char *build_id_format(struct bytes id);
