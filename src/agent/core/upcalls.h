/// The calls that the agent's core makes into the folders above it. They are declared here, and bound by the
/// linker, so that the core includes none of those folders and the hot path makes no indirect call.
#pragma once

#include "agent/core/sites.h"

#include <link.h>

/// attach.c: the function that an exported hook of this name has displaced, or NULL.
void *attach_displaced(const char *name);

/// leaks/: scans for leaks if somebody else has taken a snapshot since the last call. `block` is the one that
/// the caller's hook is about to record or free, which the program may know only as that call's argument.
void leaks_poll(struct thread *self, const void *block, enum record_type type);

/// patches/: for each block that the loader frees, which may be the record of a library that is gone.
void patches_loader_freed(const void *block);

/// resources/: whether the object is the library of a user's tracker.
bool tracker_modules_include(const struct link_map *object);
/// resources/: writes the record that follows the stack of a resource other than the heap.
void resource_send_site(struct thread *self, union site_kind kind, uint32_t slot);
/// resources/: for `--track stack`. `self->stack` is the running one, and has not been seen before.
void stack_tracker_consider(struct thread *self);

/// runtimes/: looks for a language runtime in a relocated object, which may be known already, or NULL.
void runtimes_notice(struct link_map *object);
void runtimes_unloaded(const struct link_map *object);
/// runtimes/: replaces site_send_stack() once a runtime has frames of its own. See also scripts_site().
void scripts_send_stack(struct thread *self, struct caller caller);
/// runtimes/: forgets which script frames the thread has sent to the collector.
void scripts_forget(struct scripts *scripts);
