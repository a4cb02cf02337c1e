/// Reads the functions and the code of an ELF file, for planning patches.
#include "patch/binary.h"

#include "base/memory.h"
#include "wire/system.h"

#include <string.h>

enum {
	WINDOW_BYTES = 64 << 10,
	MAX_TEXT_BYTES = 64,
	/// The program waits meanwhile, so larger tables of constants are searched only this far.
	MAX_SEARCHED_BYTES = 64 << 20,
};

static void add_functions(struct binary *binary, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);
		if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF)
			continue;
		const char *name = elf_strptr(binary->elf, header->sh_link, symbol.st_name);
		if (name)
			array_add(&binary->functions,
				  { name, symbol.st_value, symbol.st_size, type == STT_GNU_IFUNC });
	}
}

struct binary *binary_new(int fd)
{
	elf_version(EV_CURRENT);
	SCOPED(binary) struct binary *binary = NEW(struct binary);
	binary->fd = fd;
	binary->elf = elf_begin(fd, ELF_C_READ, NULL);
	GElf_Ehdr file;
	if (!binary->elf || !gelf_getehdr(binary->elf, &file) || file.e_machine != NATIVE_MACHINE)
		return NULL;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			add_functions(binary, section, &header);
	return TAKE(binary);
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	array_free(&binary->functions);
	elf_end(binary->elf);
	free(binary);
}

size_t binary_read_code(const struct binary *binary, uint64_t address, uint8_t *code, size_t size)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++) {
		uint64_t offset = address - segment.p_vaddr;
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) || offset >= segment.p_filesz)
			continue;
		ssize_t got = pread(binary->fd, code, LESSER(size, segment.p_filesz - offset),
				    (off_t)(segment.p_offset + offset));
		return got > 0 ? (size_t)got : 0;
	}
	return 0;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;
	return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->size, b->size);
}

static size_t first_above(struct binary *binary, uint64_t address)
{
	if (!binary->is_sorted)
		array_sort(&binary->functions, compare_functions);
	binary->is_sorted = true;
	size_t low = 0, high = binary->functions.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (binary->functions.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint64_t binary_function_size(struct binary *binary, uint64_t address)
{
	size_t above = first_above(binary, address);
	const struct function *functions = binary->functions.items;
	return above && functions[above - 1].address == address ? functions[above - 1].size : 0;
}

uint64_t binary_next_function(struct binary *binary, uint64_t address)
{
	size_t above = first_above(binary, address);
	return above < binary->functions.count ? binary->functions.items[above].address : UINT64_MAX;
}

/// The next section after `section` whose name starts so.
static Elf_Scn *next_named(const struct binary *binary, Elf_Scn *section, const char *prefix,
			   GElf_Shdr *header)
{
	size_t names = 0;
	elf_getshdrstrndx(binary->elf, &names);
	while ((section = elf_nextscn(binary->elf, section)) && gelf_getshdr(section, header)) {
		const char *name = elf_strptr(binary->elf, names, header->sh_name);
		if (name && strncmp(name, prefix, strlen(prefix)) == 0)
			return section;
	}
	return NULL;
}

bool binary_is_import_stub(const struct binary *binary, uint64_t address)
{
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = next_named(binary, section, ".plt", &header));)
		if (address - header.sh_addr < header.sh_size)
			return true;
	return false;
}

/// Of those that start in the window itself, since the next window has the others.
static size_t count_in_window(const char *window, size_t bytes, const char *text)
{
	size_t count = 0;
	for (const char *at = window; (at = memmem(at, (size_t)(window + bytes - at), text, strlen(text)));
	     at++)
		count += at < window + WINDOW_BYTES;
	return count;
}

void binary_count_texts(const struct binary *binary, const char *const *texts, size_t count, size_t *counts)
{
	GElf_Shdr header;
	if (!next_named(binary, NULL, ".rodata", &header))
		return;
	SCOPED(memory) char *window = memory_new(WINDOW_BYTES + MAX_TEXT_BYTES, 1);
	for (uint64_t at = 0; at < LESSER(header.sh_size, MAX_SEARCHED_BYTES); at += WINDOW_BYTES) {
		ssize_t got =
			pread(binary->fd, window, LESSER(WINDOW_BYTES + MAX_TEXT_BYTES, header.sh_size - at),
			      (off_t)(header.sh_offset + at));
		for (size_t i = 0; got > 0 && i < count; i++)
			counts[i] += count_in_window(window, (size_t)got, texts[i]);
	}
}
