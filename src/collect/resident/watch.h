/// Watches the resident memory of the process tree, and decides when to measure it.
///
/// That memory falls only when pages are given back, so the peak is found just before: agents wait ahead of
/// large frees and at their ends. A timer, and the heap's own turning down, cover the rest.
/// Only the draining thread calls these functions.
#pragma once

#include "collect/process_tree.h"

struct reader;
struct watch;

struct watch *watch_new(struct collector *collector);
/// Accepts NULL.
void watch_free(struct watch *watch);

/// Between rounds: starts whatever is due.
void watch_poll(struct watch *watch);
/// Takes a RECORD_SYNC over, to answer it after a measurement. False if it needs none.
bool watch_hold(struct watch *watch, struct reader *reader, struct sync_record record);
/// Measures the exact moment that has just been added. A SYNC_SNAPSHOT after it waits for that.
void watch_measure_moment(struct watch *watch);
/// Measures the present for a live view, until watch_end_glance() or the next moment at the same time.
void watch_glance(struct watch *watch);
void watch_end_glance(struct watch *watch);
/// Whether the ledger of a moment or a glance is still to come.
bool watch_is_measuring(const struct watch *watch);
/// For a process that has died without announcing it. Makes a note if the peak may have been missed.
void watch_process_vanished(struct collector *collector, uint32_t row);
/// Measures the ends of the processes that are still running, and waits for all results.
void watch_finish(struct watch *watch);

/// What is known so far, to go into a profile.
struct archive *watch_archive(struct watch *watch);
void watch_renumber_processes(struct watch *watch, const uint32_t *new_processes);
