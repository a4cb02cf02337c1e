/// Resources that belong to no process, such as shared memory segments. Their blocks are kept in an address
/// space of their own, which never ends.
#pragma once

#include "account/address_space.h"

/// That address space, which is made on first use.
struct address_space *system_wide_space(struct accounts *accounts);
/// Frees those that were released, unless something in a living process still refers to them.
void system_wide_sweep(struct accounts *accounts, uint32_t thread);
void system_wide_free(struct accounts *accounts);
