/// Finds where the unwind tables lie in an ELF file.
#include "measure/unwind_tables.h"

#include "base/memory.h"
#include "measure/loaded_files.h"

#include <elf.h>
#include <string.h>

enum {
	MAX_NAMES_BYTES = 64 << 10
};

/// NULL on failure; otherwise it is followed by a NUL, and the caller frees it.
static void *read_piece(int fd, uint64_t offset, size_t bytes)
{
	SCOPED(memory) char *piece = NEW_ARRAY(char, bytes + 1);
	return pread(fd, piece, bytes, (off_t)offset) == (ssize_t)bytes ? TAKE(piece) : NULL;
}

static struct address_range read_offsets(int fd)
{
	struct address_range found = { 0 };
	SCOPED(memory) Elf64_Ehdr *header = read_piece(fd, 0, sizeof *header);
	if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_shentsize != sizeof(Elf64_Shdr) || header->e_shstrndx >= header->e_shnum)
		return found;
	SCOPED(memory)
	Elf64_Shdr *sections = read_piece(fd, header->e_shoff, header->e_shnum * sizeof *sections);
	if (!sections)
		return found;
	size_t names_bytes = LESSER(sections[header->e_shstrndx].sh_size, (size_t)MAX_NAMES_BYTES);
	SCOPED(memory) char *names = read_piece(fd, sections[header->e_shstrndx].sh_offset, names_bytes);
	// Linkers put .eh_frame and .eh_frame_hdr side by side, in either order.
	for (const Elf64_Shdr *section = sections; names && section < sections + header->e_shnum; section++) {
		if (section->sh_name < names_bytes && strncmp(names + section->sh_name, ".eh_frame", 9) == 0)
			found = (struct address_range){ found.end ? found.start : section->sh_offset,
							section->sh_offset + section->sh_size };
		else if (found.end)
			break;
	}
	return found;
}

static struct address_range find_offsets(const struct proc_area *area)
{
	SCOPED(fd) int fd = loaded_file_open(area);
	return read_offsets(fd);
}

struct address_range unwind_tables_find(struct unwind_tables *tables, const struct proc_area *area)
{
	uint64_t identity = hash_mix(area->device) ^ area->inode;
	if (!map_get(&tables->rows, identity))
		map_put(&tables->rows, identity,
			(uint32_t)array_add(&tables->offsets, find_offsets(area)) + 1);
	struct address_range offsets = tables->offsets.items[map_get(&tables->rows, identity) - 1];
	const uint64_t page_mask = (uint64_t)getpagesize() - 1, shift = area->start - area->offset;
	return (struct address_range){ ((offsets.start + page_mask) & ~page_mask) + shift,
				       (offsets.end & ~page_mask) + shift };
}

void drop_unwind_tables(struct unwind_tables *tables)
{
	map_free(&tables->rows);
	array_free(&tables->offsets);
}
