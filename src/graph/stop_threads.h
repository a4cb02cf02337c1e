/// Stops the threads of a process for a leak scan, and describes them as its agent would.
#pragma once

#include "graph/leak_scan.h"
#include "stop/process.h"

/// Stops all threads but the one that sent `record`, each outside the agent's hooks. It may take seconds.
struct process_stop *scan_stop_threads(int32_t pid, const struct scan_record *record,
				       const _Atomic uint32_t *is_cancelled);
/// Adds the threads of `scan->stop` to `scan->stopped`, which has only the sender so far.
void scan_add_stopped_threads(struct scan *scan);
