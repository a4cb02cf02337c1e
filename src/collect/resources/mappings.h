/// The resource `mapping`: ranges of addresses, which later calls can trim, split, move or replace.
///
/// Each range is a block in the image's table of that resource. A piece that is cut off dies with its bytes
/// and a count of 0, so a range counts once, and once more for each hole that splits it.
#pragma once

#include "collect/accounts/blocks.h"
#include "wire/mapping.h"

/// Enters one change. `site` is that of a new range, of whatever entry point: each kind has its own.
void mappings_change(struct collector *collector, struct actor actor, struct mapping_change change,
		     uint32_t site);
/// The same for another resource that is made of ranges.
void mappings_change_in(struct collector *collector, struct actor actor, unsigned resource,
			struct mapping_change change, uint32_t site);
/// The row of the resource, which is added on first use. 0 if there is no room for it.
unsigned mappings_resource(struct collector *collector);
text_id mappings_entry(struct collector *collector, enum mapping_kind kind);
void mappings_free(struct image *image);
