/// What the unwinder asks of the program that it is linked into. It calls nothing else, not even libc.
#pragma once

#include "unwind/cfi.h"

/// The unwind tables that may cover `address`. False if there are none.
bool unwind_host_tables(uintptr_t address, struct cfi_tables *out);
/// Tells that the frame at `address` has no tables, and is taken to keep a frame pointer.
void unwind_host_guessing(uintptr_t address);
/// Whether the word at `address` can be read, found without faulting.
bool unwind_host_readable(uintptr_t address);
/// Lets other threads run for some 100 µs.
void unwind_host_pause(void);
/// Zeroed memory, or NULL.
void *unwind_host_map(size_t size);
void unwind_host_unmap(void *memory, size_t size);
