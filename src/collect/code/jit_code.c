/// Turns descriptions of JIT-compiled code into modules of the profile.
#include "collect/code/jit_code.h"

#include "base/clock.h"
#include "base/memory.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

/// An object from the process. Nothing in it is trusted.
struct object {
	struct buffer *file;
	Elf64_Ehdr *header;
	Elf64_Shdr *sections;
};

void jit_code_free(struct jit_code *code)
{
	array_free(&code->extents);
	array_free(&code->unnamed_frames);
	array_free(&code->arriving);
}

/// NULL unless all of it is in the file, and aligned.
static void *part_at(const struct buffer *file, uint64_t offset, uint64_t bytes, size_t alignment)
{
	return offset % alignment == 0 && offset <= file->count && bytes <= file->count - offset
		       ? file->items + offset
		       : NULL;
}

/// NULL unless the section exists, has that type, and is a table of words.
static void *table_of(struct object object, size_t index, unsigned type, size_t row_bytes, size_t *count)
{
	*count = 0;
	if (index >= object.header->e_shnum || object.sections[index].sh_type != type)
		return NULL;
	const Elf64_Shdr section = object.sections[index];
	void *table = part_at(object.file, section.sh_offset, section.sh_size, sizeof(uint64_t));
	*count = table ? section.sh_size / row_bytes : 0;
	return table;
}

/// Debug information needs only the two relocations that store an address; others give 0.
static size_t relocation_bytes(unsigned machine, uint64_t type)
{
	if (machine == EM_X86_64)
		return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
	return machine != EM_AARCH64 ? 0 : type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
}

static void relocate_section(struct object object, size_t index, size_t section_count)
{
	const Elf64_Shdr section = object.sections[index];
	size_t count, symbol_count;
	const Elf64_Rela *rows = table_of(object, index, SHT_RELA, sizeof *rows, &count);
	const Elf64_Sym *symbols =
		table_of(object, section.sh_link, SHT_SYMTAB, sizeof *symbols, &symbol_count);
	if (!rows || section.sh_info >= section_count ||
	    object.sections[section.sh_info].sh_flags & SHF_ALLOC)
		return;
	uint64_t start = object.sections[section.sh_info].sh_offset;
	for (size_t i = 0; i < count; i++) {
		const Elf64_Rela row = rows[i];
		size_t bytes = relocation_bytes(object.header->e_machine, ELF64_R_TYPE(row.r_info));
		void *field = part_at(object.file, start + row.r_offset, bytes, 1);
		if (field && ELF64_R_SYM(row.r_info) < symbol_count)
			memcpy(field,
			       &(uint64_t){ symbols[ELF64_R_SYM(row.r_info)].st_value +
					    (uint64_t)row.r_addend },
			       bytes);
	}
}

/// Makes it read like a linked file.
static void relocate(struct object object)
{
	size_t section_count = object.header->e_shnum;
	for (size_t i = 0; i < section_count; i++) {
		size_t count;
		Elf64_Sym *symbols = table_of(object, i, SHT_SYMTAB, sizeof *symbols, &count);
		for (Elf64_Sym *symbol = symbols; count--; symbol++)
			if (symbol->st_shndx < section_count &&
			    object.sections[symbol->st_shndx].sh_flags & SHF_ALLOC)
				symbol->st_value += object.sections[symbol->st_shndx].sh_addr;
	}
	for (size_t i = 0; i < section_count; i++)
		relocate_section(object, i, section_count);
}

/// Each object holds a descriptor, and saving the profile needs some too.
static bool may_hold(int fd)
{
	struct rlimit files;
	return fd >= 0 && getrlimit(RLIMIT_NOFILE, &files) == 0 && (rlim_t)fd < files.rlim_cur / 2;
}

static uint32_t add_module(struct profile *profile, uint32_t process, const struct buffer *file)
{

	SCOPED(fd) int fd = memfd_create("heaptally-jit", MFD_CLOEXEC);
	if (!may_hold(fd) || write(fd, file->items, file->count) != (ssize_t)file->count) {
		profile_note(profile, "jit", process,
			     "Some generated code has no names: the limit on open files was too low to keep "
			     "them.");
		return 0;
	}
	struct stat status = { 0 };
	fstat(fd, &status);
	SCOPED(memory) char *name = string_format("[jit %zu]", profile->modules.count);
	return (uint32_t)array_add(&profile->modules,
				   { .path = profile_intern(profile, name),
				     .file_bytes = file->count,
				     .modified_ns = (uint64_t)status.st_mtim.tv_sec * NS_PER_S +
						    (uint64_t)status.st_mtim.tv_nsec,
				     .held_fd = take_fd(&fd) });
}

static void add_object(struct jit_code *code, struct profile *profile, uint32_t process, struct buffer *file)
{
	Elf64_Ehdr *in_file = part_at(file, 0, sizeof *in_file, 1);
	if (!in_file || in_file->e_ident[EI_CLASS] != ELFCLASS64)
		return;
	// Relocating writes to the file, so it works from copies of the headers.
	Elf64_Ehdr header = *in_file;
	size_t table_bytes = header.e_shnum * sizeof(Elf64_Shdr);
	const void *table = part_at(file, header.e_shoff, table_bytes, 1);
	if (!table || !table_bytes)
		return;
	SCOPED(memory) Elf64_Shdr *sections = memory_copy(table, table_bytes);
	if (header.e_type == ET_REL) {
		relocate((struct object){ file, &header, sections });
		in_file->e_type = ET_EXEC;
	}
	uint32_t module = add_module(profile, process, file);
	for (const Elf64_Shdr *section = sections; module && section < sections + header.e_shnum; section++)
		if (section->sh_flags & SHF_EXECINSTR && section->sh_size)
			array_add(&code->extents,
				  { section->sh_addr, section->sh_addr + section->sh_size, module });
}

void jit_code_add_part(struct jit_code *code, struct profile *profile, uint32_t process,
		       const struct jit_code_record *record, size_t bytes)
{
	struct buffer *file = &code->arriving;
	if (!record->offset)
		file->count = 0;
	if (record->offset != file->count || record->file_bytes > JIT_MAX_FILE_BYTES ||
	    record->offset >= record->file_bytes)
		return;
	buffer_add(file, record->part, bytes - sizeof *record);
	if (file->count >= record->file_bytes) {
		add_object(code, profile, process, file);
		array_free(file);
	}
}

/// The module that describes `address`, or 0.
static uint32_t module_at(const struct jit_code *code, uint64_t address)
{
	for (size_t i = code->extents.count; i--;)
		if (address >= code->extents.items[i].start && address < code->extents.items[i].end)
			return code->extents.items[i].module;
	return code->map_module;
}

uint32_t jit_code_add_frame(struct jit_code *code, struct profile *profile, uint64_t address)
{
	uint32_t module = module_at(code, address);
	uint32_t row = (uint32_t)array_add(&profile->frames, { module, address });
	if (!module)
		array_add(&code->unnamed_frames, row);
	return row;
}

void jit_code_set_map(struct jit_code *code, struct profile *profile, uint32_t module)
{
	code->map_module = module;
	ARRAY_EACH(row, &code->unnamed_frames)
		profile->frames.items[*row].module = module;
	array_free(&code->unnamed_frames);
}
