/// Lists the global and thread-local variables of the profiled binaries.
#include "symbols/variables.h"

#include "base/memory.h"
#include "base/units.h"
#include "symbols/debug_info.h"
#include "symbols/demangle.h"
#include "symbols/fault_guard.h"

#include <dwarf.h>
#include <string.h>

/// Unless all were asked for, only large variables are listed, and only small debug information is read.
#define LEAST_LARGE_BYTES (16 * KIB)
#define MAX_QUICK_DWARF_BYTES (512 * KIB)

enum {
	MAX_VARIABLES = 10000, ///< Per module; the largest are kept.
	MAX_NESTING = 64,
};

struct found {
	struct data_symbol symbol;
	const char *file;
	int line;
};

struct search {
	ARRAY(struct found) found;
	struct map by_place; ///< One more than the index.
	uint64_t least_bytes;
};

/// Thread-local variables are numbered apart from the others.
static uint64_t place_key(uint64_t address, bool is_thread_local)
{
	return address << 1 | is_thread_local;
}

static void add_symbol(void *context, struct data_symbol symbol)
{
	struct search *search = context;
	if (symbol.size < search->least_bytes)
		return;
	uint64_t key = place_key(symbol.address, symbol.is_thread_local);
	uint32_t known = map_get(&search->by_place, key);
	if (!known) {
		map_put(&search->by_place, key, (uint32_t)array_add(&search->found, { symbol }) + 1);
		return;
	}
	// Of two aliases, people know the one with fewer underscores.
	struct data_symbol *other = &search->found.items[known - 1].symbol;
	if (symbol.size > other->size ||
	    (symbol.size == other->size && strspn(symbol.name, "_") < strspn(other->name, "_")))
		*other = symbol;
}

bool variable_fixed_place(Dwarf_Die *variable, uint64_t *out, bool *is_thread_local)
{
	Dwarf_Attribute location, indexed;
	Dwarf_Op *steps;
	size_t count;
	if (!dwarf_attr(variable, DW_AT_location, &location) ||
	    dwarf_whatform(&location) == DW_FORM_sec_offset ||
	    dwarf_whatform(&location) == DW_FORM_loclistx ||
	    dwarf_getlocation(&location, &steps, &count) != 0 || !count)
		return false;
	uint8_t first = steps[0].atom, last = steps[count - 1].atom;
	*is_thread_local =
		count == 2 && (last == DW_OP_form_tls_address || last == DW_OP_GNU_push_tls_address);
	bool is_indexed = first == DW_OP_addrx || first == DW_OP_GNU_addr_index || first == DW_OP_constx ||
			  first == DW_OP_GNU_const_index;
	Dwarf_Addr address = steps[0].number;
	if (is_indexed &&
	    (dwarf_getlocation_attr(&location, steps, &indexed) != 0 ||
	     (dwarf_formaddr(&indexed, &address) != 0 && dwarf_formudata(&indexed, &address) != 0)))
		return false;
	*out = address;
	return *is_thread_local || (count == 1 && (is_indexed || first == DW_OP_addr));
}

const char *variable_declaring_file(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	Dwarf_Die unit;
	Dwarf_Half version = 0;
	Dwarf_Files *files;
	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &number) != 0 ||
	    !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (!number && version < 5))
		return NULL;
	return dwarf_getsrcfiles(&unit, &files, NULL) == 0 ? dwarf_filesrc(files, number, NULL, NULL) : NULL;
}

static void walk_scope(struct search *search, Dwarf_Die *scope, unsigned depth)
{
	Dwarf_Die die;
	for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		uint64_t address;
		bool is_thread_local;
		if (tag == DW_TAG_variable || tag == DW_TAG_common_block) {
			uint32_t known =
				variable_fixed_place(&die, &address, &is_thread_local)
					? map_get(&search->by_place, place_key(address, is_thread_local))
					: 0;
			struct found *found = known ? &search->found.items[known - 1] : NULL;
			if (found && !found->line && dwarf_decl_line(&die, &found->line) == 0)
				found->file = variable_declaring_file(&die);
		} else if (depth < MAX_NESTING && (tag == DW_TAG_namespace || tag == DW_TAG_module ||
						   tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block)) {
			walk_scope(search, &die, depth + 1);
		}
	}
}

static void find_lines(struct search *search, Dwarf *dwarf)
{
	Dwarf_Die unit, split;
	uint8_t type;
	for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, &type, &unit, &split) == 0;)
		walk_scope(search, type == DW_UT_skeleton && split.addr ? &split : &unit, 0);
}

static uint64_t resident_part(const struct profile *profile, uint32_t module, struct data_symbol symbol)
{
	// A thread's copy is written in full when it is made.
	if (symbol.is_thread_local)
		return symbol.size;
	uint64_t bytes = 0;
	ARRAY_EACH(run, &profile->data_runs) {
		uint64_t start = GREATER(run->address, symbol.address);
		uint64_t end = LESSER(run->address + run->bytes, symbol.address + symbol.size);
		bytes += run->module == module && start < end ? end - start : 0;
	}
	return bytes;
}

static int compare_sizes(const void *left, const void *right)
{
	const struct data_symbol *a = left, *b = right;
	return a->size != b->size ? COMPARE(b->size, a->size) : COMPARE(a->address, b->address);
}

static void add_rows(struct profile *profile, uint32_t module, struct search *search)
{
	array_sort(&search->found, compare_sizes);
	search->found.count = LESSER(search->found.count, MAX_VARIABLES);
	ARRAY_EACH(found, &search->found) {
		enum language language;
		SCOPED(memory) char *name = demangle_symbol(found->symbol.name, &language);
		array_add(&profile->variables,
			  { module, profile_intern(profile, name), profile_intern(profile, found->file),
			    (uint32_t)GREATER(found->line, 0), found->symbol.size,
			    resident_part(profile, module, found->symbol), found->symbol.is_thread_local });
	}
}

static void read_module(struct profile *profile, const struct data_segment *segment,
			const struct search_path *path)
{
	SCOPED(module_files)
	struct module_files *files =
		module_files_open(profile, &profile->modules.items[segment->module], path);
	SCOPED(symbol_table) struct symbol_table *symbols = symbol_table_new(files);
	struct search search = { .least_bytes = segment->in_full ? 1 : LEAST_LARGE_BYTES };
	symbol_table_each_variable(symbols, add_symbol, &search);

	const struct elf_file *file = module_files_dwarf(files);
	SCOPED(debug_info) struct debug_info *info = NULL;
	if (search.found.count && file && !files->lacks_shared &&
	    (segment->in_full || elf_file_bytes(file, ".debug_info").size <= MAX_QUICK_DWARF_BYTES))
		error_free(debug_info_open(files, symbols, &info));
	if (info)
		find_lines(&search, debug_info_dwarf(info));
	add_rows(profile, segment->module, &search);
	array_free(&search.found);
	map_free(&search.by_place);
}

void variables_resolve(struct profile *profile, const struct search_path *search)
{
	SCOPED(array) __typeof__(profile->variables) old = profile->variables;
	profile->variables = (__typeof__(profile->variables)){ 0 };
	ARRAY_EACH(segment, &profile->data_segments) {
		size_t before = profile->variables.count;
		fault_guard_begin();
		read_module(profile, segment, search);
		if (fault_guard_tripped())
			profile->variables.count = before;
		fault_guard_end();
		if (profile->variables.count > before)
			continue;
		ARRAY_EACH(variable, &old)
			if (variable->module == segment->module)
				array_add(&profile->variables, *variable);
	}
}
