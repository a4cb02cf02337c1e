/// What the readers of pprof's, gperftools' and jemalloc's files share. Such a file is one moment's view: for
/// each stack, what is in use, and perhaps all that was allocated until then.
#pragma once

#include "open/import.h"

/// As import_start(), for a profile without a peak or a history.
struct import heap_dump_start(void);

/// Estimates the blocks that `sampled` stands for, where one is taken every `sample_bytes` on average.
struct amount heap_dump_scale(struct amount sampled, uint64_t sample_bytes);

/// Adds to a site. The figures are for all blocks, and not only the sampled ones.
void heap_dump_add(struct import *import, uint32_t site, struct amount in_use, struct amount allocated);

/// Marks the estimates and what such a file lacks, along with the `missing_figures` in `missing`, and hands
/// the profile over. `kind` is as in "a heap dump of jemalloc's". `sample_bytes` is 0 or 1 if all blocks
/// count.
struct profile *heap_dump_finish(struct import *import, const char *kind, uint64_t sample_bytes,
				 unsigned missing);
