/// Turns the changes to an address space that agents and the tracer report into changes to the accounts'
/// ranges.
#pragma once

#include "account/ranges.h"
#include "wire/mapping.h"

/// The row of the resource `mapping`, which is added on first use. 0 if there is no room for it.
unsigned mappings_resource(struct profile *profile);
/// Enters one change. `site` is that of a new range, of whatever entry point: each kind of range has its own.
void mappings_change(struct actor actor, unsigned resource, struct mapping_change change, uint32_t site);
