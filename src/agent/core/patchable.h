/// MPI libraries learn of every release of memory, libc's own included, by writing jumps over the code that
/// dlsym() gives them for `munmap` and its kin. Given our hook, they would miss what `free` releases, and go
/// on sending from pages that are gone. So these functions are redirected as indirect ones, whose resolver
/// gives the loader the hook, and dlsym() the function.
#pragma once

#include "agent/core/objects.h"

/// The resolver to put in the definition, or NULL if nobody patches a function of that name. For a definition
/// that has one already, the hook takes the place of the last. Call it before the definition is changed.
void *patchable_resolver(struct definition definition, const char *name, void *hook);
