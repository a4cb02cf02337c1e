/// Reads the loaded ELF objects and their dynamic symbols without taking the loader's lock.
#include "agent/core/objects.h"

#include "agent/core/upcalls.h"

#include <sys/auxv.h>

// Weak, so that the agent does not depend on the loader's file name and still loads beside another libc.
#pragma weak _r_debug

enum {
	VERSION_HIDDEN = 0x8000,
	MAX_RECORD_BYTES = 1024, ///< A loader's record of an object is longer than this.
};

static struct r_debug *find_debug_record(void)
{
	size_t count = getauxval(AT_PHNUM);
	const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
	uintptr_t bias = 0;
	for (size_t i = 0; i < count; i++) {
		if (segments[i].p_type == PT_PHDR)
			bias = (uintptr_t)segments - segments[i].p_vaddr;
		if (segments[i].p_type != PT_DYNAMIC || (!bias && !nolibc_readable(segments[i].p_vaddr)))
			continue;
		struct link_map program = { .l_ld = (Elf64_Dyn *)(bias + segments[i].p_vaddr) };
		uintptr_t record = object_value(&program, DT_DEBUG);
		if (record)
			return (struct r_debug *)record;
	}
	return &_r_debug;
}

static struct r_debug *debug_record(void)
{
	static struct r_debug *record;
	return record ? record : (record = find_debug_record());
}

struct link_map *objects_first(void)
{
	return debug_record() ? debug_record()->r_map : NULL;
}

struct link_map *objects_own(void)
{
	extern HIDDEN Elf64_Dyn _DYNAMIC[]; // NOLINT: the linker names it.
	struct link_map *object = objects_first();
	while (object && object->l_ld != _DYNAMIC)
		object = object->l_next;
	return object;
}

struct link_map *objects_loader(void)
{
	return objects_find(objects_first(), "_rtld_global").object;
}

struct link_map *objects_libc(void)
{
	return objects_find(objects_first(), "gnu_get_libc_version").object;
}

static const struct link_map *last_initial;

void objects_mark_initial(void)
{
	for (const struct link_map *object = objects_first(); object; object = object->l_next)
		last_initial = object;
}

bool object_was_opened_later(const struct link_map *object)
{
	const struct link_map *initial = last_initial;
	while (initial && initial != object)
		initial = initial->l_prev;
	return last_initial && !initial;
}

bool objects_own_is_late(void)
{
	for (const struct link_map *object = objects_own(); object; object = object->l_prev)
		if (object_is_named(object, "libc.so.6"))
			return true;
	return false;
}

struct link_map *objects_behind_own(void)
{
	struct link_map *own = objects_own();
	return objects_own_is_late() ? objects_first() : own ? own->l_next : NULL;
}

bool objects_have_namespaces(void)
{
	// From version 2, a pointer to the next namespace's record follows.
	const struct r_debug *record = debug_record();
	return record && record->r_version >= 2 && *(void *const *)(record + 1);
}

bool objects_are_being_added(void)
{
	return debug_record() && debug_record()->r_state == RT_ADD;
}

/// What the loader keeps of an object's headers, beyond the public part of its record.
struct header_fields {
	const Elf64_Phdr *segments;
	uintptr_t entry;
	uint16_t count;
};

/// Their place differs between versions of glibc, so it is learned from the record of the agent. 0 if
/// unknown.
static size_t find_header_fields(void)
{
	extern HIDDEN const Elf64_Ehdr __ehdr_start; // NOLINT: the linker names it.
	const char *own = (const char *)objects_own(), *header = (const char *)&__ehdr_start;
	for (size_t at = sizeof(struct link_map); own && at < MAX_RECORD_BYTES; at += sizeof(void *)) {
		const struct header_fields *fields = (const void *)(own + at);
		if ((const char *)fields->segments == header + __ehdr_start.e_phoff &&
		    fields->count == __ehdr_start.e_phnum)
			return at;
	}
	return 0;
}

/// The file's own header would not do: it may be mapped anywhere, and the segments' table not at all.
const Elf64_Phdr *object_segments(const struct link_map *object, size_t *count)
{
	static size_t offset;
	*count = 0;
	if (!offset && !(offset = find_header_fields()))
		return NULL;
	// Another thread may be unloading the object.
	struct header_fields fields = *(const struct header_fields *)((const char *)object + offset);
	if (!fields.count || !nolibc_readable((uintptr_t)(fields.segments + fields.count) - sizeof(uint64_t)))
		return NULL;
	*count = fields.count;
	return fields.segments;
}

const Elf64_Phdr *object_segment_at(const struct link_map *object, uintptr_t address)
{
	size_t count;
	const Elf64_Phdr *segments = object_segments(object, &count);
	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_LOAD &&
		    address - object->l_addr - segments[i].p_vaddr < segments[i].p_memsz)
			return &segments[i];
	return NULL;
}

uintptr_t object_value(const struct link_map *object, Elf64_Sxword tag)
{
	for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

void *object_table(const struct link_map *object, Elf64_Sxword tag)
{
	// The loader adds the bias to these entries only where they are writable.
	intptr_t address = (intptr_t)object_value(object, tag), bias = (intptr_t)object->l_addr;
	// A library that was linked for a high address may be loaded below it.
	bool lacks_bias = bias >= 0 ? address < bias : address > (intptr_t)object->l_ld - bias / 2;
	return (void *)(address && lacks_bias ? address + bias : address);
}

const Elf64_Rela *object_relocations(const struct link_map *object, enum relocation_table which,
				     size_t *count)
{
	bool is_plt = which == RELOCATIONS_PLT;
	const Elf64_Rela *table = object_table(object, is_plt ? DT_JMPREL : DT_RELA);
	size_t first = is_plt ? 0 : object_value(object, DT_RELACOUNT),
	       end = object_value(object, is_plt ? DT_PLTRELSZ : DT_RELASZ) / sizeof *table;
	*count = table && first < end ? end - first : 0;
	return *count ? table + first : NULL;
}

/// What follows `prefix` in `text`, or NULL. Lookups call no string function of libc's: one that the program
/// has wrapped may allocate, and the first allocation needs a lookup.
static const char *after_prefix(const char *text, const char *prefix)
{
	for (; *prefix; text++, prefix++)
		if (*text != *prefix)
			return NULL;
	return text;
}

bool object_is_named(const struct link_map *object, const char *prefix)
{
	const char *name = object && object->l_name ? object->l_name : "";
	for (const char *at = name; *at; at++)
		name = *at == '/' ? at + 1 : name;
	return after_prefix(name, prefix);
}

/// The default version is best. A hidden one will do, since the loader binds to those too, and glibc's
/// debugging malloc has no others. But libc hides what has moved to other libraries.
static void consider_symbol(const struct link_map *object, uint32_t index, const char *name, Elf64_Sym **best)
{
	Elf64_Sym *symbol = (Elf64_Sym *)object_table(object, DT_SYMTAB) + index;
	const char *names = object_table(object, DT_STRTAB);
	const char *rest = after_prefix(names + symbol->st_name, name);
	if (symbol->st_shndx == SHN_UNDEF || !rest || *rest)
		return;
	const uint16_t *versions = object_table(object, DT_VERSYM);
	bool is_hidden = versions && versions[index] & VERSION_HIDDEN;
	if (!is_hidden || (!*best && !object_is_named(object, "libc.so")))
		*best = symbol;
}

static Elf64_Sym *find_by_gnu_hash(const struct link_map *object, const uint32_t *table, const char *name)
{
	uint32_t hash = 5381, bucket_count = table[0], first_index = table[1];
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	const uint32_t *buckets = table + 4 + 2 * (size_t)table[2], *chain = buckets + bucket_count;
	Elf64_Sym *symbol = NULL;
	for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0; i; i++) {
		if ((chain[i - first_index] | 1) == (hash | 1))
			consider_symbol(object, i, name, &symbol);
		if (chain[i - first_index] & 1)
			break;
	}
	return symbol;
}

Elf64_Sym *definition_other_version(struct definition definition, const Elf64_Sym *after)
{
	// Symbols of one name have one hash, and so are on one chain.
	const uint32_t *table = object_table(definition.object, DT_GNU_HASH);
	if (!table || !object_value(definition.object, DT_VERSYM))
		return NULL;
	Elf64_Sym *symbols = object_table(definition.object, DT_SYMTAB);
	const uint32_t *chain = table + 4 + 2 * (size_t)table[2] + table[0], first_index = table[1];
	size_t index = (size_t)((after ? after : definition.symbol) - symbols);
	if (after && chain[index++ - first_index] & 1)
		return NULL;
	while (!after && index > first_index && !(chain[index - 1 - first_index] & 1))
		index--;
	for (;; index++) {
		Elf64_Sym *symbol = &symbols[index];
		if (symbol != definition.symbol && symbol->st_name == definition.symbol->st_name)
			return symbol;
		if (chain[index - first_index] & 1)
			return NULL;
	}
}

size_t object_symbol_count(const struct link_map *object)
{
	const uint32_t *table = object_table(object, DT_GNU_HASH);
	if (!table)
		return 0;
	const uint32_t *buckets = table + 4 + 2 * (size_t)table[2], *chain = buckets + table[0];
	uint32_t last = 0;
	for (uint32_t i = 0; i < table[0]; i++)
		last = buckets[i] > last ? buckets[i] : last;
	while (last && !(chain[last - table[1]] & 1))
		last++;
	return last + 1;
}

/// One more than the highest symbol that the relocations in that table name.
static uint32_t relocated_symbols_end(const struct link_map *object, enum relocation_table which)
{
	uint32_t end = 0;
	size_t count;
	for (const Elf64_Rela *row = object_relocations(object, which, &count); count--; row++)
		if (ELF64_R_SYM(row->r_info) >= end)
			end = (uint32_t)ELF64_R_SYM(row->r_info) + 1;
	return end;
}

/// The undefined dynamic symbols lie before this index.
static uint32_t imports_end(const struct link_map *object)
{
	// The second word of a GNU table counts the symbols that it leaves out, which the undefined ones are
	// among. That of a classic table counts all.
	const uint32_t *table = object_table(object, DT_GNU_HASH);
	table = table ? table : object_table(object, DT_HASH);
	if (table && table[1] > 1)
		return table[1];
	// In a file that exports nothing, GNU ld writes 1 there, however many symbols it imports.
	uint32_t calls = relocated_symbols_end(object, RELOCATIONS_PLT);
	uint32_t others = relocated_symbols_end(object, RELOCATIONS_DATA);
	return calls > others ? calls : others;
}

bool object_imports_any(const struct link_map *object, const char *const *names)
{
	const Elf64_Sym *symbols = object_table(object, DT_SYMTAB);
	const char *texts = object_table(object, DT_STRTAB);
	for (uint32_t i = 1, end = imports_end(object); i < end; i++) {
		for (const char *const *name = names; *name && symbols[i].st_shndx == SHN_UNDEF; name++) {
			const char *rest = after_prefix(texts + symbols[i].st_name, *name);
			if (rest && !*rest)
				return true;
		}
	}
	return false;
}

static Elf64_Sym *find_by_classic_hash(const struct link_map *object, const uint32_t *table, const char *name)
{
	uint32_t hash = 0, bucket_count = table[0];
	for (const char *at = name; *at; at++) {
		hash = (hash << 4) + (unsigned char)*at;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	const uint32_t *buckets = table + 2, *chain = buckets + bucket_count;
	Elf64_Sym *symbol = NULL;
	for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0; i; i = chain[i])
		consider_symbol(object, i, name, &symbol);
	return symbol;
}

struct definition object_find(struct link_map *object, const char *name)
{
	const uint32_t *table = object ? object_table(object, DT_GNU_HASH) : NULL;
	Elf64_Sym *symbol = NULL;
	if (table)
		symbol = find_by_gnu_hash(object, table, name);
	else if (object && (table = object_table(object, DT_HASH)))
		symbol = find_by_classic_hash(object, table, name);
	return (struct definition){ symbol ? object : NULL, symbol };
}

struct definition objects_find(struct link_map *first, const char *name)
{
	struct definition found = { 0 };
	// The kernel's own library is on the list, but takes no part in lookups.
	for (struct link_map *object = first; object && !found.object; object = object->l_next)
		if (!object->l_name || !after_prefix(object->l_name, "linux-vdso"))
			found = object_find(object, name);
	return found;
}

void *definition_address(struct definition definition)
{
	if (!definition.object)
		return NULL;
	void *address = (void *)(definition.object->l_addr + definition.symbol->st_value);
	if (ELF64_ST_TYPE(definition.symbol->st_info) == STT_GNU_IFUNC)
		return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
	return address;
}

void *objects_next(const char *name)
{
	void *displaced = attach_displaced(name);
	if (displaced)
		return displaced;
	struct definition next = objects_find(objects_behind_own(), name);
	if (next.object && next.object == objects_own())
		next = objects_find(next.object->l_next, name);
	return definition_address(next);
}
