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

struct layout *variable_begin(struct native *native, struct type variable, enum path_kind kind,
			      const char *name)
{
	struct layout *layout = layout_of(native, type_target(&native->types, variable), FORM_VALUE);
	if (!layout || !layout_complete(native, layout)->slots.count)
		return NULL;
	int line = 0;
	dwarf_decl_line(&variable.die, &line);
	traversal_root(native->traversal,
		       (struct root_name){ kind, name, variable_declaring_file(&variable.die),
					   (uint32_t)GREATER(line, 0) });
	return layout;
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
	struct layout *layout = *name ? variable_begin(native, variable, kind, name) : NULL;
	if (layout)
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

/// The segment of the thread-local variables, if the module is the program itself. Only those lie at a fixed
/// distance from each thread's descriptor.
static bool find_program_locals(const struct native *native, const struct loaded_module *module,
				GElf_Phdr *out)
{
	const struct elf_file *binary = loaded_module_files(&native->image->code, module)->binary;
	bool is_program = false, has_locals = false;
	GElf_Phdr header;
	for (int i = 0; binary && i < 256 && gelf_getphdr(binary->elf, i, &header); i++) {
		is_program |= header.p_type == PT_INTERP;
		has_locals |= header.p_type == PT_TLS;
		if (header.p_type == PT_TLS)
			*out = header;
	}
	return is_program && has_locals;
}

static uint64_t round_up(uint64_t value, uint64_t alignment)
{
	return alignment ? (value + alignment - 1) & -alignment : value;
}

static void follow_thread_locals(struct native *native, const struct loaded_module *module)
{
	GElf_Phdr segment = { 0 };
	if (!find_program_locals(native, module, &segment))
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
		ARRAY_EACH(variable, dwarf_index_variables(index, true))
			if (variable->address < segment.p_memsz)
				follow_variable(
					native,
					(struct type){ dwarf_index_entry(index, variable->entry), index },
					PATH_THREAD_LOCAL, NULL, start + variable->address);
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
