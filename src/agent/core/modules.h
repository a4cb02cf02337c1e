/// The files whose code has been on a recorded stack. Each is described to the collector on first sight.
#pragma once

#include "agent/core/objects.h"
#include "agent/core/thread.h"

#include <limits.h>

struct module {
	/// Stored with release once the rest is filled in; 0 marks a free entry.
	_Atomic uintptr_t end;
	uintptr_t start;
	struct link_map *object;
	struct cfi_tables tables;
	atomic_bool reported_missing_tables;
};

void modules_start(void);
/// NULL for code outside any file. The caller is inside its thread's guard, and between records.
struct module *modules_find(uintptr_t address);
/// The same for every library, also those that no stack has passed through.
void modules_find_all(void);
/// The same without describing it to the collector.
struct link_map *modules_object_at(uintptr_t address);
/// Reports a blind spot after describing the file at `address`, so that the profile's note can name it.
void modules_blind_spot(struct thread *self, enum blind_spot kind, uintptr_t address);
/// For each block that the dynamic loader frees: it may be the record of a library that it has unloaded.
/// The loader still holds its lock then, so no other library can yet have taken the addresses.
void modules_loader_freed(const void *block);
/// Tells the collector, once, if the loader has a second namespace. The caller is outside its guard.
void modules_check_namespaces(void);

void modules_after_fork(void);
void modules_announce_again(struct thread *self);

/// Writes the absolute path of an object's file.
void module_path(const struct link_map *object, char path[PATH_MAX]);
