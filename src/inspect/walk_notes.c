/// Writes the profile's notes about a walk of the heap.
#include "inspect/walk_notes.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "measure/loaded_files.h"
#include "profile/allocators.h"

#include <string.h>

#define MIN_OUTSIDE_BYTES (4 * MIB)

void walk_notes_add(const struct heap_walk *walk, bool was_changing, struct profile *profile)
{
	SCOPED(memory)
	char *missed = walk->missed_bytes ? string_format(" The blocks in %s of the heap are missing.",
							  format_size(walk->missed_bytes).text)
					  : string_copy("");
	if (was_changing) {
		profile_note(profile, "not_stopped", 0,
			     "The process ran on while it was read, so all figures are estimates.%s", missed);
		return;
	}
	ARRAY_EACH(fault, &walk->faults) {
		bool is_last = fault + 1 == walk->faults.items + walk->faults.count;
		SCOPED(memory)
		char *more = is_last && walk->fault_count > walk->faults.count
				     ? string_format(" There are %s such places in all.",
						     format_count(walk->fault_count).text)
				     : string_copy("");
		profile_note(profile, "heap_damaged", 0, "The heap %s: %s.%s%s",
			     walk->has_locked_arena ? "is damaged, or a thread was changing it"
			     : fault->address       ? "is damaged"
						    : "does not add up",
			     fault->text, more, is_last ? missed : "");
	}
}

/// CPython has had a copy of mimalloc since 3.13, which it leaves alone when it uses pymalloc's pools.
static bool is_pythons_mimalloc(const struct proc_area *area, const char *name)
{
	const char *file = basename(area->name);
	return strcmp(name, ALLOCATOR_MIMALLOC) == 0 &&
	       (starts_with(file, "python") || starts_with(file, "libpython"));
}

const char *walk_notes_other_allocator(const struct proc_areas *areas, bool has_python_pools)
{
	static const char *const others[] = { ALLOCATOR_JEMALLOC, ALLOCATOR_MIMALLOC, ALLOCATOR_TCMALLOC };
	uint64_t inode = 0;
	ARRAY_EACH(area, areas) {
		if (!area->inode || area->inode == inode || area->offset || area->shared ||
		    area + 1 == areas->items + areas->count || area[1].inode != area->inode)
			continue;
		inode = area->inode;
		const char *name = loaded_file_allocator(area);
		for (size_t i = 0; i < LENGTH(others); i++)
			if (strcmp(name, others[i]) == 0 &&
			    !(has_python_pools && is_pythons_mimalloc(area, name)))
				return others[i];
	}
	return NULL;
}

void walk_notes_add_outside(const struct heap_walk *walk, const struct proc_areas *areas,
			    uint64_t outside_bytes, uint64_t heap_bytes, struct profile *profile)
{
	bool is_large = outside_bytes >= GREATER(MIN_OUTSIDE_BYTES, heap_bytes / 10);
	if (!is_large && walk->segments.count)
		return;
	const char *other = walk_notes_other_allocator(areas, walk->pools.count);
	if (other)
		profile_note(
			profile, "other_allocator", 0,
			"The process has %s, whose heap cannot be read. What fills the %s of anonymous "
			"mappings, "
			"and how much of it is free, is unknown. `heaptally attach` sees its new blocks.",
			other, format_size(outside_bytes).text);
	else if (is_large || !walk->has_main_arena)
		profile_note(profile, "other_allocator", 0,
			     "%s%s is in anonymous mappings that the program, its runtime or another "
			     "allocator made. What "
			     "fills them, and how much of it is free, is unknown.",
			     walk->has_main_arena ? "" : "No arena of glibc's malloc was found. ",
			     format_size(outside_bytes).text);
}
