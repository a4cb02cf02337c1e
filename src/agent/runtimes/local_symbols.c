/// Finds functions that a library does not export, in the symbol table of its file.
#include "agent/runtimes/local_symbols.h"

#include "agent/patches/patch.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct file_image {
	const char *start;
	size_t bytes;
};

/// NULL unless all of it is in the file.
static const void *part_at(struct file_image file, uint64_t offset, uint64_t bytes)
{
	return offset <= file.bytes && bytes <= file.bytes - offset ? file.start + offset : NULL;
}

/// The value of the function's symbol, or 0.
static uint64_t find_symbol(struct file_image file, const char *name)
{
	const Elf64_Ehdr *header = part_at(file, 0, sizeof *header);
	const Elf64_Shdr *sections =
		header ? part_at(file, header->e_shoff, header->e_shnum * sizeof *sections) : NULL;
	size_t name_bytes = strlen(name) + 1;
	for (size_t i = 0; sections && i < header->e_shnum; i++) {
		if (sections[i].sh_type != SHT_SYMTAB || sections[i].sh_link >= header->e_shnum)
			continue;
		const Elf64_Sym *symbols = part_at(file, sections[i].sh_offset, sections[i].sh_size);
		for (size_t j = 0; symbols && j < sections[i].sh_size / sizeof *symbols; j++) {
			const char *text =
				part_at(file, sections[sections[i].sh_link].sh_offset + symbols[j].st_name,
					name_bytes);
			if (ELF64_ST_TYPE(symbols[j].st_info) == STT_FUNC && text &&
			    memcmp(text, name, name_bytes) == 0)
				return symbols[j].st_value;
		}
	}
	return 0;
}

void local_symbols_find(const struct link_map *object, const char *const *names, void **addresses,
			size_t count)
{
	struct readable_file file = patch_open_file(object);
	struct stat status = { 0 };
	SYSTEM(fstat, file.fd, &status);
	long bytes = status.st_size;
	char *start = bytes > 0
			      ? system_address(SYSTEM(mmap, NULL, bytes, PROT_READ, MAP_PRIVATE, file.fd, 0))
			      : NULL;
	readable_file_close(file);
	for (size_t i = 0; i < count; i++) {
		uint64_t value =
			start ? find_symbol((struct file_image){ start, (size_t)bytes }, names[i]) : 0;
		addresses[i] = value ? (void *)(object->l_addr + value) : NULL;
	}
	if (start)
		nolibc_unmap(start, (size_t)bytes);
}
