/// Lists the resources that an address space still holds at its end, with their texts.
#pragma once

#include "account/address_space.h"

/// Adds rows to `profile`, which is the accounts' own or a fresh copy of it. Past the limits, a note.
void unreleased_list(const struct accounts *accounts, struct address_space *space, struct profile *profile);
