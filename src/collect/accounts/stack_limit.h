/// Keeps the collector's memory bounded when a run has too many distinct stacks, threads or processes.
/// The smallest are merged: a stack into its caller, a thread into one row for its process, and a process
/// into one row for all. Totals stay exact.
#pragma once

#include "collect/state.h"

enum {
	NODES_PER_STACK = 4,
	THREADS_PER_PROCESS = 4,
	/// Nodes that are kept free for the next record.
	SPARE_NODES_PER_RECORD = 2 * SITE_RECORD_MAX_FRAMES,
};

/// Whether one more RECORD_SITE might not fit.
static inline bool stack_limit_is_reached(const struct accounts *accounts)
{
	return accounts->site_count + 1 >= accounts->site_capacity ||
	       accounts->trie.count + SPARE_NODES_PER_RECORD >= accounts->trie.capacity;
}

/// Renumbers the sites and nodes. May be called between any two records. If the stacks that the threads
/// are in fill the budget by themselves, ends the recording and returns false.
bool stack_limit_enforce(struct collector *collector);

/// Renumbers the processes, threads and sites, if there are too many of the first two.
void process_limit_enforce(struct collector *collector);
