/// Finds from a file's DWARF whether calls of some functions were inlined.
#include "patch/inlining.h"

#include "base/memory.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

enum {
	// The program waits meanwhile.
	MAX_ENTRIES = 500000,
	MAX_DEPTH = 64,
	MAX_UNPACKED_BYTES = 16 << 20,
};

struct search {
	const struct function *functions;
	size_t count, recorded_count, entry_count;
	struct inlining found;
};

static const char *symbol_of(Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;
	const char *name = dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute));
	return name ? name : dwarf_diename(entry);
}

/// A symbol may have a suffix, such as `.part.0`, that the debugging information lacks.
static bool is_among_first(const struct search *search, size_t count, const char *name)
{
	for (size_t i = 0; name && i < count; i++) {
		const char *symbol = search->functions[i].name;
		if (strncmp(symbol, name, strlen(name)) == 0 && strchr(".", symbol[strlen(name)]))
			return true;
	}
	return false;
}

/// `caller` is the function that `parent` lies in, or NULL.
static void search_children(struct search *search, Dwarf_Die *parent, const char *caller, unsigned depth)
{
	Dwarf_Die entry;
	for (int is_over = depth == MAX_DEPTH || dwarf_child(parent, &entry);
	     !is_over && !search->found.callee && search->entry_count++ < MAX_ENTRIES;
	     is_over = dwarf_siblingof(&entry, &entry)) {
		int tag = dwarf_tag(&entry);
		if (tag == DW_TAG_subprogram) {
			const char *name = symbol_of(&entry);
			if (!is_among_first(search, search->recorded_count, name))
				search_children(search, &entry, name, depth + 1);
		} else if (tag == DW_TAG_inlined_subroutine && caller &&
			   is_among_first(search, search->count, symbol_of(&entry))) {
			search->found.callee = string_copy(symbol_of(&entry));
			search->found.caller = string_copy(caller);
		} else if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
			   tag == DW_TAG_namespace) {
			search_children(search, &entry, caller, depth + 1);
		}
	}
}

static bool defines_any(const struct search *search, Dwarf_Die *unit)
{
	for (size_t i = 0; i < search->count; i++)
		if (dwarf_haspc(unit, search->functions[i].address) > 0)
			return true;
	return false;
}

/// libdw unpacks all compressed sections at once.
static bool is_costly_to_open(Elf *elf)
{
	uint64_t bytes = 0;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_COMPRESSED)
			bytes += header.sh_size;
	return bytes > MAX_UNPACKED_BYTES;
}

struct inlining inlining_find(const struct binary *binary, const struct function *functions, size_t count,
			      size_t recorded_count)
{
	struct search search = { functions, count, recorded_count };
	Dwarf *dwarf =
		count && !is_costly_to_open(binary->elf) ? dwarf_begin(binary->fd, DWARF_C_READ) : NULL;
	Dwarf_Die unit;
	for (Dwarf_CU *header = NULL;
	     dwarf && !search.found.callee && search.entry_count < MAX_ENTRIES &&
	     dwarf_get_units(dwarf, header, &header, NULL, NULL, &unit, NULL) == 0;) {
		const char *name = dwarf_diename(&unit);
		bool defines = defines_any(&search, &unit);
		search.found.is_known |= defines && dwarf_haschildren(&unit) > 0;
		if (defines || (name && strcmp(name, "<artificial>") == 0))
			search_children(&search, &unit, NULL, 0);
	}
	search.found.is_known &= search.entry_count < MAX_ENTRIES;
	dwarf_end(dwarf);
	return search.found;
}

void drop_inlining(struct inlining *inlining)
{
	free(inlining->callee);
	free(inlining->caller);
}
