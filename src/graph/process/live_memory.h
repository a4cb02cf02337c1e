/// The memory of a running or stopped process, read through /proc.
#pragma once

#include "graph/process/memory_source.h"

struct live_memory;

/// `pid` may be that of any living thread. It takes over `memory_fd`, a descriptor of the process's
/// /proc/PID/mem; with -1 it opens that itself. NULL if it cannot. The areas that it is asked about need
/// their `resident_bytes`.
struct live_memory *live_memory_new(int32_t pid, int memory_fd);
void live_memory_free(struct live_memory *memory);
DEFINE_DROP(live_memory)

/// Makes reads faster. It is for a caller that may trace the process, and knows that `pid` stays that
/// process's.
void live_memory_use_pid(struct live_memory *memory);
struct memory_source *live_memory_source(struct live_memory *memory);
