/// Keeps an image's list of the places where runtimes have their objects, for its ledger.
#pragma once

#include "collect/process_tree.h"
#include "wire/runtimes.h"

void runtime_pools_change(struct image *image, const struct pool_record *record);
