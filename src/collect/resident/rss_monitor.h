/// Watches the resident memory of the process tree, and decides when to measure it.
///
/// That memory falls only when pages are given back, so the peak is found just before: agents wait ahead of
/// large frees and at their ends. A timer, and the heap's own turning down, cover the rest.
/// Only the main thread calls these functions.
#pragma once

#include "collect/core/state.h"

struct rss_monitor;

struct rss_monitor *rss_monitor_of(const struct collector *collector);

/// Measures the peak's ledger again, because the one so far lacks blocks that were in RAM. The peak's size
/// stays.
void rss_monitor_replace_ledger(struct rss_monitor *monitor);
/// Measures the present for a live view, until rss_monitor_end_live_view() or the next moment at the same
/// time.
void rss_monitor_begin_live_view(struct rss_monitor *monitor);
void rss_monitor_end_live_view(struct rss_monitor *monitor);
/// Whether the ledger of a snapshot or a live view is still to come.
bool rss_monitor_is_measuring(const struct rss_monitor *monitor);
/// True once for each step by which the cgroup has neared its limit, when the ledgers are ready to be saved.
bool rss_monitor_take_save_request(struct rss_monitor *monitor);
/// What is known so far, to go into a profile.
struct ledger_store *rss_monitor_ledgers(struct rss_monitor *monitor);
