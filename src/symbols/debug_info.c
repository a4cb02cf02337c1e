/// Resolves addresses to source lines and inlined functions through DWARF.
#include "symbols/debug_info.h"

#include "base/memory.h"
#include "base/units.h"
#include "symbols/unit_walk.h"

#include <dwarf.h>

/// Mapped pages are given back whenever units of this size in all have been read.
#define RELEASE_EVERY_BYTES (16 * MIB)
/// Roughly what libdw keeps: a record for each unit, and the abbreviations of those that were read.
#define BYTES_PER_RANGE 512
#define BYTES_PER_UNIT (32 * KIB)

struct unit_range {
	uint64_t start, end;
	Dwarf_Off unit; ///< The offset of its root DIE.
};

struct debug_info {
	struct module_files *files;
	struct symbol_table *symbols;
	Dwarf *dwarf, *shared;
	struct line_sections sections;
	ARRAY(struct unit_range) ranges;
	bool has_all_ranges;
	struct map walked_units;
	const char *missing_file;
};

/// An item of the batch, and the unit that holds it.
struct assignment {
	Dwarf_Off unit;
	size_t index;
};

static struct error *begin_dwarf(struct elf_file *file, Dwarf **out)
{
	static const char *const needed[] = { ".debug_info",        ".debug_abbrev", ".debug_aranges",
					      ".debug_line",        ".debug_str",    ".debug_line_str",
					      ".debug_str_offsets", ".debug_addr",   ".debug_ranges",
					      ".debug_rnglists",    ".debug_types",  NULL };
	TRY(error_wrap(elf_file_inflate_only(file, needed), "%s", file->path));
	// libdw trusts that the last string of a section ends.
	static const char *const string_sections[] = { ".debug_str", ".debug_line_str" };
	*out = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (!*out)
		return error_new("%s: %s", file->path, dwarf_errmsg(-1));
	for (size_t i = 0; i < LENGTH(string_sections); i++) {
		struct bytes strings = elf_file_bytes(file, string_sections[i]);
		if (strings.size && strings.start[strings.size - 1])
			return error_new("%s: %s is damaged", file->path, string_sections[i]);
	}
	return NULL;
}

static void add_range(struct debug_info *info, struct unit_range range)
{
	if (range.start >= info->sections.code_start && range.start < range.end)
		array_add(&info->ranges, range);
}

static void add_listed_ranges(struct debug_info *info)
{
	Dwarf_Aranges *list;
	size_t count;
	if (dwarf_getaranges(info->dwarf, &list, &count) != 0)
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Addr start;
		Dwarf_Word size;
		Dwarf_Off unit;
		if (dwarf_getarangeinfo(dwarf_onearange(list, i), &start, &size, &unit) == 0)
			add_range(info, (struct unit_range){ start, start + size, unit });
	}
}

/// clang lists no units in `.debug_aranges`, and a program may be part gcc's and part clang's.
static void add_unlisted_ranges(struct debug_info *info)
{
	SCOPED(map) struct map listed = { 0 };
	ARRAY_EACH(range, &info->ranges)
		map_put(&listed, range->unit, 1);
	size_t header_size;
	for (Dwarf_Off at = 0, next;
	     dwarf_nextcu(info->dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0 && next > at;
	     at = next) {
		Dwarf_Die unit;
		if (map_get(&listed, at + header_size) || !dwarf_offdie(info->dwarf, at + header_size, &unit))
			continue;
		// Without these, libdw would look for the ranges in the unit's split file.
		if (!dwarf_hasattr(&unit, DW_AT_low_pc) && !dwarf_hasattr(&unit, DW_AT_ranges))
			continue;
		Dwarf_Addr base, start, end;
		for (ptrdiff_t more = 0; (more = dwarf_ranges(&unit, more, &base, &start, &end)) > 0;)
			add_range(info, (struct unit_range){ start, end, at + header_size });
	}
	info->has_all_ranges = true;
}

struct error *debug_info_open(struct module_files *files, struct symbol_table *symbols,
			      struct debug_info **out)
{
	SCOPED(debug_info) struct debug_info *info = NEW(struct debug_info);
	*info = (struct debug_info){ .files = files, .symbols = symbols };
	struct elf_file *file = module_files_dwarf(files);
	TRY(begin_dwarf(file, &info->dwarf));
	if (files->shared) {
		TRY(begin_dwarf(files->shared, &info->shared));
		dwarf_setalt(info->dwarf, info->shared);
	}
	info->sections = (struct line_sections){ .lines = elf_file_bytes(file, ".debug_line"),
						 .strings = elf_file_bytes(file, ".debug_str"),
						 .line_strings = elf_file_bytes(file, ".debug_line_str"),
						 .code_start = elf_file_code_start(file) };
	add_listed_ranges(info);
	if (!info->ranges.count)
		add_unlisted_ranges(info);
	if (!info->ranges.count)
		return error_new("%s: its debug information describes no code", file->path);
	*out = TAKE(info);
	return NULL;
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	array_free(&info->ranges);
	map_free(&info->walked_units);
	free(info);
}

Dwarf *debug_info_dwarf(const struct debug_info *info)
{
	return info->dwarf;
}

size_t debug_info_heap_bytes(const struct debug_info *info)
{
	return info->ranges.count * BYTES_PER_RANGE + info->walked_units.count * BYTES_PER_UNIT;
}

const char *debug_info_missing_file(const struct debug_info *info)
{
	return info->missing_file;
}

/// Returns how many addresses have a unit.
static size_t assign_units(const struct debug_info *info, struct batch *batch, struct assignment *assignments)
{
	size_t count = 0;
	for (size_t i = 0; i < batch->count; i++)
		assignments[i] = (struct assignment){ .index = i };
	ARRAY_EACH(range, &info->ranges) {
		BATCH_EACH(item, batch, range->start, range->end) {
			// Of the units that each had a copy of an inline function, the linker kept the
			// first's.
			Dwarf_Off *unit = &assignments[item - batch->items].unit;
			count += !*unit;
			*unit = *unit ? LESSER(*unit, range->unit) : range->unit;
		}
	}
	return count;
}

static int compare_assignments(const void *left, const void *right)
{
	const struct assignment *a = left, *b = right;
	return a->unit != b->unit ? COMPARE(a->unit, b->unit) : COMPARE(a->index, b->index);
}

/// The root of the DIEs that describe the unit's functions. False if they are out of reach.
static bool find_functions(struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *root)
{
	uint8_t type;
	// libdw would open a shared file by its name alone, be it from another build.
	if (info->files->lacks_shared ||
	    dwarf_cu_info(unit->cu, NULL, &type, NULL, root, NULL, NULL, NULL) != 0)
		return false;
	if (type != DW_UT_skeleton) {
		*root = *unit;
	} else if (!root->addr) {
		Dwarf_Attribute attribute;
		const char *name = dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &attribute));
		name = name ? name : dwarf_formstring(dwarf_attr(unit, DW_AT_GNU_dwo_name, &attribute));
		if (!info->missing_file)
			info->missing_file = name ? name : "a .dwo file";
	}
	return root->addr;
}

/// Returns the unit's size.
static size_t resolve_unit(struct debug_info *info, Dwarf_Off offset, struct unit_walk walk)
{
	Dwarf_Die unit, root;
	if (!dwarf_offdie(info->dwarf, offset, &unit))
		return 0;
	Dwarf_Attribute attribute;
	Dwarf_Word lines_offset;
	if (dwarf_formudata(dwarf_attr(&unit, DW_AT_stmt_list, &attribute), &lines_offset) != 0)
		lines_offset = UINT64_MAX;
	const char *directory = info->files->lacks_shared
					? NULL
					: dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
	SCOPED(line_table)
	struct line_table *lines =
		line_table_new(&info->sections, lines_offset, directory, &walk.places->profile->strings);

	map_put(&info->walked_units, offset, 1);
	walk.lines = lines;
	if (find_functions(info, &unit, &root))
		unit_walk(&walk, &root);
	line_table_resolve(lines, walk.batch);

	Dwarf_Off start = offset - dwarf_cuoffset(&unit), end;
	return dwarf_nextcu(info->dwarf, start, &end, NULL, NULL, NULL, NULL) == 0 ? end - start : 0;
}

void debug_info_resolve(struct debug_info *info, struct batch *batch, struct place_index *places,
			void (*advance)(void *context, size_t count), void *context)
{
	SCOPED(memory) struct assignment *assignments = NEW_ARRAY(struct assignment, batch->count);
	if (assign_units(info, batch, assignments) < batch->count && !info->has_all_ranges) {
		add_unlisted_ranges(info);
		assign_units(info, batch, assignments);
	}
	qsort(assignments, batch->count, sizeof *assignments, compare_assignments);

	SCOPED(function_names)
	struct function_names *names = function_names_new(info->symbols, &places->profile->strings);
	SCOPED(array) struct batch part = { 0 };
	struct unit_walk walk = {
		.batch = &part, .names = names, .places = places, .code_start = info->sections.code_start
	};
	size_t mapped_bytes = 0;
	for (size_t first = 0; first < batch->count; first += part.count) {
		Dwarf_Off unit = assignments[first].unit;
		part.count = 0;
		for (size_t i = first; i < batch->count && assignments[i].unit == unit; i++)
			array_add(&part, batch->items[assignments[i].index]);
		mapped_bytes += unit ? resolve_unit(info, unit, walk) : 0;
		for (size_t i = 0; i < part.count; i++)
			batch->items[assignments[first + i].index] = part.items[i];

		if (mapped_bytes > RELEASE_EVERY_BYTES) {
			module_files_release_pages(info->files);
			mapped_bytes = 0;
		}
		advance(context, part.count);
	}
}
