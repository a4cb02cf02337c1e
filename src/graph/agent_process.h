/// Stops and describes a process that has an agent, for a scan.
#pragma once

#include "graph/process/live_memory.h"
#include "graph/scan.h"
#include "stop/process.h"

struct agent_process {
	int32_t pid;
	struct scan_record record;
	int memory_fd; ///< As the process has lent it, or -1.
	/// NULL unless the collector has stopped the threads that the record does not list.
	struct process_stop *stop;
	bool has_disturbed_threads; ///< The stop has changed how a system call ends.
};

/// Stops all threads but the one that sent the record, each outside the agent's hooks. With SCAN_DESCRIBES it
/// stops that one too. It may take seconds.
void agent_process_stop(struct agent_process *process, const _Atomic uint32_t *is_cancelled);
/// Adds the areas, threads and kernel's roots to the scan, calls scan_read(), and lets the stopped threads
/// go.
void agent_process_read(struct agent_process *process, struct scan *scan, struct module_cache *cache);
void drop_agent_process(struct agent_process *process);
