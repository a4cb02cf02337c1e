/// Installs hooks by rewriting libraries' symbol tables and their existing bindings.
#include "agent/core/redirect.h"

#include "agent/core/patchable.h"

#include <string.h>
#include <sys/mman.h>

/// Keeps one segment writable over a series of changes.
struct segment_editor {
	uintptr_t start, end;
	int old_protection;
	bool failed;
};

static void editor_close(struct segment_editor *editor)
{
	if (editor->end && !(editor->old_protection & PROT_WRITE))
		SYSTEM(mprotect, editor->start, editor->end - editor->start, editor->old_protection);
	editor->start = editor->end = 0;
}

static bool editor_open(struct segment_editor *editor, const struct link_map *object, const void *place)
{
	uintptr_t address = (uintptr_t)place, page = nolibc_page_bytes();
	if (address - editor->start < editor->end - editor->start)
		return true;
	editor_close(editor);
	const Elf64_Phdr *segment = object_segment_at(object, address);
	if (!segment)
		return false;

	uintptr_t start = (object->l_addr + segment->p_vaddr) & -page;
	uintptr_t end = object->l_addr + segment->p_vaddr + segment->p_memsz;
	int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
			 (segment->p_flags & PF_X ? PROT_EXEC : 0);
	size_t count;
	for (const Elf64_Phdr *other = object_segments(object, &count); count--; other++) {
		uintptr_t sealed_start = (object->l_addr + other->p_vaddr) & -page;
		uintptr_t sealed_end = (object->l_addr + other->p_vaddr + other->p_memsz) & -page;
		if (other->p_type != PT_GNU_RELRO || sealed_end <= start || sealed_start >= end)
			continue;
		if (address >= sealed_end)
			start = sealed_end;
		else if (address < sealed_start)
			end = sealed_start;
		else
			start = sealed_start, end = sealed_end, protection = PROT_READ;
	}
	// Only the one page of a code segment: the rest stays shared with other processes.
	if (protection & PROT_EXEC)
		start = address & -page, end = start + page;

	if (!(protection & PROT_WRITE) && SYSTEM(mprotect, start, end - start, protection | PROT_WRITE) < 0)
		return false;
	*editor = (struct segment_editor){ start, end, protection, editor->failed };
	return true;
}

static void edit_word(struct segment_editor *editor, const struct link_map *object, void *word,
		      uint64_t value)
{
	if (editor_open(editor, object, word))
		__atomic_store_n((uint64_t *)word, value, __ATOMIC_RELEASE);
	else
		editor->failed = true;
}

static void edit_symbol(struct segment_editor *editor, struct definition definition, const void *code,
			unsigned type)
{
	Elf64_Sym *symbol = definition.symbol;
	if (ELF64_ST_TYPE(symbol->st_info) != type && editor_open(editor, definition.object, symbol))
		symbol->st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), type);
	edit_word(editor, definition.object, &symbol->st_value, (uintptr_t)code - definition.object->l_addr);
}

static void edit_definition(struct segment_editor *editor, struct definition definition,
			    const struct redirection *row)
{
	const void *resolver = patchable_resolver(definition, row->name, row->hook);
	const void *code = resolver ? resolver : row->hook;
	unsigned type = resolver ? STT_GNU_IFUNC : STT_FUNC;
	// Programs that were built for an older library ask for older versions, which are mostly the same
	// code.
	for (Elf64_Sym *other = NULL; (other = definition_other_version(definition, other));)
		if (other->st_value == definition.symbol->st_value)
			edit_symbol(editor, (struct definition){ definition.object, other }, code, type);
	edit_symbol(editor, definition, code, type);
}

struct batch {
	const struct redirection *rows;
	size_t count;
	uintptr_t lowest, highest; ///< Of the real functions.
	struct segment_editor editor;
};

static uintptr_t original_of(const struct redirection *row)
{
	uintptr_t address;
	memcpy(&address, row->original, sizeof address);
	return address;
}

static void edit_bindings(struct batch *batch, const struct link_map *object, enum relocation_table which)
{
	const Elf64_Sym *symbols = object_table(object, DT_SYMTAB);
	const char *names = object_table(object, DT_STRTAB);
	size_t count;
	for (const Elf64_Rela *relocation = object_relocations(object, which, &count); count--;
	     relocation++) {
		uintptr_t *slot = (uintptr_t *)(object->l_addr + relocation->r_offset);
		if (!relocation_binds_address(relocation) || (uintptr_t)slot % sizeof *slot ||
		    *slot < batch->lowest || *slot > batch->highest)
			continue;
		const char *name = names + symbols[ELF64_R_SYM(relocation->r_info)].st_name;
		for (const struct redirection *row = batch->rows; row < batch->rows + batch->count; row++)
			if (*slot == original_of(row) && strcmp(name, row->name) == 0)
				edit_word(&batch->editor, object, slot, (uintptr_t)row->hook);
	}
}

bool redirect(struct link_map *provider, const struct redirection *rows, size_t count)
{
	struct batch batch = { rows, count, UINTPTR_MAX, 0 };
	struct link_map *own = objects_own();
	for (const struct redirection *row = rows; row < rows + count; row++) {
		struct definition definition = provider ? object_find(provider, row->name)
							: objects_find(objects_first(), row->name);
		if (!definition.object || (definition.object == own && !provider) || original_of(row))
			continue;
		uintptr_t address = (uintptr_t)definition_address(definition);
		memcpy(row->original, &address, sizeof address);
		batch.lowest = address < batch.lowest ? address : batch.lowest;
		batch.highest = address > batch.highest ? address : batch.highest;
		edit_definition(&batch.editor, definition, row);
	}
	for (struct link_map *object = objects_first(); object && batch.highest; object = object->l_next) {
		if (object == own)
			continue;
		edit_bindings(&batch, object, RELOCATIONS_DATA);
		edit_bindings(&batch, object, RELOCATIONS_PLT);
	}
	editor_close(&batch.editor);
	return !batch.editor.failed;
}

static bool edit_import(struct segment_editor *editor, const struct link_map *object,
			const struct redirection *row, enum relocation_table which)
{
	const Elf64_Sym *symbols = object_table(object, DT_SYMTAB);
	const char *names = object_table(object, DT_STRTAB);
	bool found = false;
	size_t count;
	for (const Elf64_Rela *relocation = object_relocations(object, which, &count); count--;
	     relocation++) {
		if (!relocation_binds_address(relocation) ||
		    strcmp(names + symbols[ELF64_R_SYM(relocation->r_info)].st_name, row->name) != 0)
			continue;
		void **slot = (void **)(object->l_addr + relocation->r_offset), *target = *slot;
		// A slot that is not bound yet leads into the object itself.
		if (object_segment_at(object, (uintptr_t)target)) {
			struct definition own = object_find((struct link_map *)object, row->name);
			target = definition_address(own.object ? own
							       : objects_find(objects_first(), row->name));
		}
		if (!original_of(row))
			memcpy(row->original, &target, sizeof target);
		if (target)
			edit_word(editor, object, slot, (uintptr_t)row->hook);
		found |= target != NULL;
	}
	return found;
}

bool redirect_import(const struct link_map *object, const struct redirection *row)
{
	struct segment_editor editor = { 0 };
	bool found = edit_import(&editor, object, row, RELOCATIONS_PLT);
	found |= edit_import(&editor, object, row, RELOCATIONS_DATA);
	editor_close(&editor);
	return found && !editor.failed;
}

void *const *redirect_find_import(const struct link_map *object, const char *name)
{
	const Elf64_Sym *symbols = object_table(object, DT_SYMTAB);
	const char *names = object_table(object, DT_STRTAB);
	size_t count;
	for (const Elf64_Rela *row = object_relocations(object, RELOCATIONS_DATA, &count); count--; row++)
		if (relocation_binds_address(row) &&
		    strcmp(names + symbols[ELF64_R_SYM(row->r_info)].st_name, name) == 0)
			return (void *const *)(object->l_addr + row->r_offset);
	return NULL;
}

void redirect_pointers(const struct link_map *object, const void *old, const void *hook)
{
	struct segment_editor editor = { 0 };
	size_t count;
	for (const Elf64_Phdr *segment = object_segments(object, &count); count-- && old; segment++) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		uintptr_t start = object->l_addr + segment->p_vaddr, end = start + segment->p_filesz;
		for (void **word = (void **)((start + 7) & -8); (uintptr_t)(word + 1) <= end; word++)
			if (*word == old)
				edit_word(&editor, object, word, (uintptr_t)hook);
	}
	editor_close(&editor);
}
