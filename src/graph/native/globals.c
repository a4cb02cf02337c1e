/// Finds the variables that point into the heap, and reads debug information only for modules that have some.
#include "graph/native/globals.h"

#include "base/memory.h"
#include "graph/native/follow.h"
#include "graph/native/layouts.h"
#include "symbols/demangle.h"
#include "symbols/symbol_table.h"
#include "symbols/variables.h"

#include <dwarf.h>
#include <string.h>

enum {
	MAX_SEGMENTS = 256
};

static bool points_into_heap(const struct native *native, uint64_t start, uint64_t end)
{
	for (; (start = native_next_pointer(native, start, end)) < end; start += 8)
		if (heap_image_block(native->image, native_word(native, start)))
			return true;
	return false;
}

bool module_is_interpreter(const struct native *native, const struct loaded_module *module)
{
	static const char *const symbols[] = { "Py_Initialize", "R_GlobalEnv", "ijl_gc_collect" };
	for (size_t i = 0; traversal_has_earlier_reader(native->traversal) && i < LENGTH(symbols); i++)
		if (loaded_module_symbol(&native->image->code, module, symbols[i]))
			return true;
	return false;
}

struct layout *variable_layout(struct native *native, struct type variable)
{
	struct layout *layout = layout_of(native, type_target(&native->types, variable), FORM_VALUE);
	return layout && layout_complete(native, layout)->slots.count ? layout : NULL;
}

void variable_begin_root(struct native *native, struct type variable, enum path_kind kind, const char *name)
{
	int line = 0;
	dwarf_decl_line(&variable.die, &line);
	traversal_root(native->traversal,
		       (struct root_name){ kind, name, variable_declaring_file(&variable.die),
					   (uint32_t)GREATER(line, 0) });
}

/// `symbol` may be NULL.
static void follow_variable(struct native *native, struct type variable, enum path_kind kind,
			    const char *symbol, uint64_t address)
{
	Dwarf_Attribute attribute;
	if (!type_exists(variable))
		return;
	if (!symbol)
		symbol =
			dwarf_formstring(dwarf_attr_integrate(&variable.die, DW_AT_linkage_name, &attribute));
	SCOPED(memory)
	char *name = demangle_symbol(symbol ? symbol : type_own_name(variable), &(enum language){ 0 });
	// Rust's thread_local! keeps the value in an item within the one that the program names.
	char *inner = kind == PATH_THREAD_LOCAL ? strstr(name, "::{") : NULL;
	if (inner)
		*inner = '\0';
	struct layout *layout = *name ? variable_layout(native, variable) : NULL;
	if (!layout)
		return;
	variable_begin_root(native, variable, kind, name);
	follow_slots(native, layout, address, 1);
}

static void follow_module(struct native *native, const struct loaded_module *module)
{
	struct dwarf_index *index = type_table_index(&native->types, module);
	if (!index)
		return;
	const struct indexed_variables *variables = dwarf_index_variables(index, false);
	ARRAY_EACH(variable, variables) {
		const uint64_t address = variable->address + module->bias;
		const uint64_t end = variable + 1 < variables->items + variables->count
					     ? variable[1].address + module->bias
					     : module->end;
		if (address < module->start || end > module->end || !points_into_heap(native, address, end))
			continue;
		struct data_symbol symbol;
		bool has_symbol = loaded_code_variable_at(&native->image->code, address, &symbol) &&
				  symbol.address == address;
		follow_variable(native, (struct type){ dwarf_index_entry(index, variable->entry), index },
				PATH_GLOBAL, has_symbol ? symbol.name : NULL, address);
	}
}

bool module_find_segment(const struct native *native, const struct loaded_module *module, uint32_t type,
			 GElf_Phdr *out)
{
	const struct elf_file *binary = loaded_module_files(&native->image->code, module)->binary;
	for (int i = 0; binary && i < MAX_SEGMENTS && gelf_getphdr(binary->elf, i, out); i++)
		if (out->p_type == type)
			return true;
	return false;
}

static uint64_t round_up(uint64_t value, uint64_t alignment)
{
	return alignment ? (value + alignment - 1) & -alignment : value;
}

/// Only those of the program itself lie at a fixed distance from each thread's descriptor.
static void follow_thread_locals(struct native *native, const struct loaded_module *module)
{
	GElf_Phdr segment = { 0 };
	if (!module_find_segment(native, module, PT_INTERP, &segment) ||
	    !module_find_segment(native, module, PT_TLS, &segment))
		return;
	ARRAY_EACH(thread, &native->image->stopped->threads) {
		// The ABI puts them right below the thread pointer, or else after two words above it.
		const uint64_t start = thread->descriptor_end
					       ? thread->descriptor_end - 16 + round_up(16, segment.p_align)
					       : thread->handle - round_up(segment.p_memsz, segment.p_align);
		struct dwarf_index *index =
			thread->handle && points_into_heap(native, start, start + segment.p_memsz)
				? type_table_index(&native->types, module)
				: NULL;
		if (!index)
			continue;
		ARRAY_EACH(variable, dwarf_index_variables(index, true)) {
			// In split DWARF, gcc gives the address in the file.
			const uint64_t offset = variable->address -
						(variable->address < segment.p_memsz ? 0 : segment.p_vaddr);
			if (offset < segment.p_memsz)
				follow_variable(
					native,
					(struct type){ dwarf_index_entry(index, variable->entry), index },
					PATH_THREAD_LOCAL, NULL, start + offset);
		}
	}
}

void globals_follow(struct native *native)
{
	ARRAY_EACH(module, &native->image->code.modules) {
		if (module_is_interpreter(native, module))
			continue;
		if (points_into_heap(native, module->start, module->end))
			follow_module(native, module);
		follow_thread_locals(native, module);
	}
}
