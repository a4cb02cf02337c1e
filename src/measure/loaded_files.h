/// Reads facts from the programs and libraries that a process has loaded. Any thread may call these. A file
/// that has been deleted or replaced, or that lies under another root, gives no facts.
#pragma once

#include "base/proc.h"

/// NULL if no area holds the address.
const struct proc_area *loaded_area_at(const struct proc_areas *areas, uint64_t address);
/// Opens the file that the area maps, or gives -1.
int loaded_file_open(const struct proc_area *area);
/// For the area that ends a file's initialised variables: the end of the page with the last of the zeroed
/// ones that follow them. Otherwise 0.
uint64_t loaded_file_bss_end(const struct proc_area *area);
/// For an area with an allocator's code: one of the names in profile/allocators.h. For an unknown allocator,
/// or if the file holds several, the file's name, which lasts as long as the area.
const char *loaded_file_allocator(const struct proc_area *area);
