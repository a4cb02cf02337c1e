/// Bounds memory when a run has too many threads or processes. The smallest threads that have ended are
/// merged into one row for their process, and the smallest processes into one row for all. Totals stay exact.
#pragma once

#include "account/accounts.h"

/// Renumbers the processes, threads and sites, if there are more than `limit` processes that have ended, or
/// four times as many threads. No events may be waiting in a batch. `active_count` is the number of active
/// threads.
void process_limit_enforce(struct accounts *accounts, size_t limit, size_t active_count);
