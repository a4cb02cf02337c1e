/// Reads the memory of another process, and the tables of its libraries.
#include "launch/attach/remote.h"

#include "base/memory.h"

#include <string.h>

enum {
	MAX_SEGMENTS = 64,
	MAX_DYNAMIC_ENTRIES = 1024,
	MAX_TABLE_BYTES = 256 << 20,
	WINDOW_BYTES = 64 << 10,
};

bool remote_read(int memory, uint64_t address, void *bytes, size_t size)
{
	return pread(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool remote_write(int memory, uint64_t address, const void *bytes, size_t size)
{
	return pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

const struct proc_area *area_at(const struct proc_areas *areas, uint64_t address)
{
	ARRAY_EACH(area, areas)
		if (area->start <= address && address < area->end)
			return area;
	return NULL;
}

bool area_is_named(const struct proc_area *area, const char *prefix)
{
	return strncmp(basename(area->name), prefix, strlen(prefix)) == 0;
}

struct tables {
	uint64_t symbols, names, name_bytes, classic_hash, gnu_hash;
};

static struct tables read_dynamic(int memory, uint64_t address, struct remote_library *library)
{
	struct tables tables = { 0 };
	Elf64_Dyn entry;
	for (size_t i = 0;
	     i < MAX_DYNAMIC_ENTRIES &&
	     remote_read(memory, address + i * sizeof entry, &entry, sizeof entry) && entry.d_tag;
	     i++) {
		// The loader adds the bias to these entries only where they are writable.
		uint64_t value = entry.d_un.d_val,
			 place = value < library->bias ? value + library->bias : value;
		tables.symbols = entry.d_tag == DT_SYMTAB ? place : tables.symbols;
		tables.names = entry.d_tag == DT_STRTAB ? place : tables.names;
		tables.name_bytes = entry.d_tag == DT_STRSZ ? value : tables.name_bytes;
		tables.classic_hash = entry.d_tag == DT_HASH ? place : tables.classic_hash;
		tables.gnu_hash = entry.d_tag == DT_GNU_HASH ? place : tables.gnu_hash;
		library->relocations = entry.d_tag == DT_RELA ? place : library->relocations;
		library->relocation_bytes = entry.d_tag == DT_RELASZ ? value : library->relocation_bytes;
	}
	return tables;
}

/// Only the hash tables tell.
static size_t count_symbols(int memory, const struct tables *tables)
{
	uint32_t header[4] = { 0 }, last = 0;
	if (tables->classic_hash)
		return remote_read(memory, tables->classic_hash, header, sizeof header) ? header[1] : 0;
	if (!remote_read(memory, tables->gnu_hash, header, sizeof header) || header[0] > MAX_TABLE_BYTES / 4)
		return 0;
	size_t bucket_bytes = header[0] * sizeof(uint32_t);
	uint64_t buckets_at = tables->gnu_hash + sizeof header + header[2] * sizeof(uint64_t);
	SCOPED(memory) uint32_t *buckets = memory_new(bucket_bytes, 1);
	remote_read(memory, buckets_at, buckets, bucket_bytes);
	for (size_t i = 0; i < header[0]; i++)
		last = GREATER(last, buckets[i]);
	for (uint32_t hash = 0; last && !(hash & 1); last++)
		if (!remote_read(memory, buckets_at + bucket_bytes + (last - header[1]) * sizeof hash, &hash,
				 sizeof hash))
			return 0;
	return last;
}

struct remote_library remote_library_read(int memory, uint64_t start)
{
	struct remote_library library = { 0 };
	Elf64_Ehdr header;
	Elf64_Phdr segments[MAX_SEGMENTS];
	if (!remote_read(memory, start, &header, sizeof header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MAX_SEGMENTS ||
	    !remote_read(memory, start + header.e_phoff, segments, header.e_phnum * sizeof *segments))
		return library;

	struct tables tables = { 0 };
	for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
		if (segment->p_type == PT_LOAD && !segment->p_offset)
			library.bias = start - segment->p_vaddr;
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
			library.code_start = library.bias + segment->p_vaddr;
			library.code_bytes = segment->p_filesz;
		}
		if (segment->p_type == PT_DYNAMIC)
			tables = read_dynamic(memory, library.bias + segment->p_vaddr, &library);
	}
	size_t count = count_symbols(memory, &tables);
	if (!count || count > MAX_TABLE_BYTES / sizeof(Elf64_Sym) || tables.name_bytes > MAX_TABLE_BYTES)
		return library;
	remote_read(memory, tables.symbols, array_extend(&library.symbols, count), count * sizeof(Elf64_Sym));
	remote_read(memory, tables.names, array_extend(&library.names, tables.name_bytes + 1),
		    tables.name_bytes);
	return library;
}

void drop_remote_library(struct remote_library *library)
{
	array_free(&library->symbols);
	array_free(&library->names);
}

const Elf64_Sym *remote_symbol(const struct remote_library *library, const char *name)
{
	ARRAY_EACH(symbol, &library->symbols)
		if (symbol->st_shndx != SHN_UNDEF && symbol->st_name < library->names.count &&
		    strcmp(library->names.items + symbol->st_name, name) == 0)
			return symbol;
	return NULL;
}

uint64_t remote_address(const struct remote_library *library, const char *name)
{
	const Elf64_Sym *symbol = remote_symbol(library, name);
	return symbol ? library->bias + symbol->st_value : 0;
}

uint64_t remote_find_code(int memory, const struct remote_library *library, const void *bytes, size_t size)
{
	SCOPED(memory) char *window = memory_new(WINDOW_BYTES + size, 1);
	for (uint64_t at = 0; at < library->code_bytes; at += WINDOW_BYTES) {
		size_t length = LESSER(WINDOW_BYTES + size, library->code_bytes - at);
		if (!remote_read(memory, library->code_start + at, window, length))
			break;
		const char *found = memmem(window, length, bytes, size);
		if (found)
			return library->code_start + at + (uint64_t)(found - window);
	}
	return 0;
}

bool remote_thread_offset(int memory, const struct remote_library *library, const char *name,
			  uint32_t relocation_type, int64_t *offset)
{
	// Any relocation against the library's own block tells where that block lies.
	const Elf64_Sym *symbol = remote_symbol(library, name);
	Elf64_Rela relocation;
	for (uint64_t at = 0; symbol && at < library->relocation_bytes &&
			      remote_read(memory, library->relocations + at, &relocation, sizeof relocation);
	     at += sizeof relocation) {
		int64_t value;
		if (relocation.r_info == ELF64_R_INFO(0, relocation_type) &&
		    remote_read(memory, library->bias + relocation.r_offset, &value, sizeof value)) {
			*offset = value - relocation.r_addend + (int64_t)symbol->st_value;
			return true;
		}
	}
	return false;
}
