/// The memory of another process, and the libraries in it. Their tables are read from that memory, since
/// the files may have been replaced.
#pragma once

#include "base/proc.h"

#include <elf.h>

/// `memory` is an open /proc/PID/mem.
bool remote_read(int memory, uint64_t address, void *bytes, size_t size);
bool remote_write(int memory, uint64_t address, const void *bytes, size_t size);

/// NULL if nothing is mapped there.
const struct proc_area *area_at(const struct proc_areas *areas, uint64_t address);
/// Whether the name of its file, without folders, starts so.
bool area_is_named(const struct proc_area *area, const char *prefix);

/// A zeroed one has no symbols.
struct remote_library {
	uint64_t bias;
	uint64_t code_start, code_bytes;
	uint64_t relocations, relocation_bytes;
	ARRAY(Elf64_Sym) symbols;
	ARRAY(char) names;
};

/// Reads the library whose ELF header is at `start`.
struct remote_library remote_library_read(int memory, uint64_t start);
void drop_remote_library(struct remote_library *library);
/// NULL unless the library defines it.
const Elf64_Sym *remote_symbol(const struct remote_library *library, const char *name);
/// 0 unless the library defines it.
uint64_t remote_address(const struct remote_library *library, const char *name);
/// Where these bytes stand in the library's code, or 0.
uint64_t remote_find_code(int memory, const struct remote_library *library, const void *bytes, size_t size);
/// How far one of its thread-local variables is from the thread pointer. `relocation_type` is the
/// processor's for such distances.
bool remote_thread_offset(int memory, const struct remote_library *library, const char *name,
			  uint32_t relocation_type, int64_t *offset);
