/// Walks the heap of a process that has just been attached to, and tells its collector which blocks it has.
#pragma once

#include "base/error.h"
#include "inspect/inspect.h"
#include "wire/handshake.h"

/// `state_offset` is that of `struct attach_call`. Of `options`, `no_stop` and `search` have no effect.
/// After an error, or if the process has not used glibc's malloc, the recording goes on, without the older
/// blocks.
MUST_USE struct error *older_blocks_report(int32_t pid, const struct address *collector, int64_t state_offset,
					   const struct inspect_options *options);
