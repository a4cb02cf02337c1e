/// Keeps the collector's memory bounded when a run has too many distinct stacks, threads or processes.
/// The smallest are merged: a stack into its caller, a thread into one row for its process, and a process
/// into one row for all. Totals stay exact.
#pragma once

#include "collect/state.h"

enum {
	NODES_PER_STACK = 4,
	THREADS_PER_PROCESS = 4,
	/// Nodes that are kept free for the next record.
	BUDGET_SLACK = 2 * SITE_RECORD_MAX_FRAMES,
};

/// Whether one more RECORD_SITE might not fit.
static inline bool budget_is_spent(const struct books *books)
{
	return books->site_count + 1 >= books->site_capacity ||
	       books->trie.count + BUDGET_SLACK >= books->trie.capacity;
}

/// Renumbers the sites and nodes. May be called between any two records. If the stacks that the threads
/// are in fill the budget by themselves, ends the recording and returns false.
bool budget_merge_stacks(struct collector *collector);

/// Renumbers the processes, threads and sites, if there are too many of the first two.
void budget_merge_processes(struct collector *collector);
