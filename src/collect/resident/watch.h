/// Watches the resident memory of the process tree, and decides when to measure it.
///
/// That memory falls only when pages are given back, so the peak is found just before: agents wait ahead of
/// large frees and at their ends. A timer, and the heap's own turning down, cover the rest.
/// Only the draining thread calls these functions.
#pragma once

#include "collect/core/state.h"
#include "collect/resident/runtime_pools.h"

struct watch;

struct watch *watch_of(const struct collector *collector);
/// What is kept with the image for the sake of its ledger.
struct resident_notes *resident_notes_of(const struct collector *collector, struct image *image);

/// Measures the present for a live view, until watch_end_glance() or the next moment at the same time.
void watch_glance(struct watch *watch);
void watch_end_glance(struct watch *watch);
/// Whether the ledger of a moment or a glance is still to come.
bool watch_is_measuring(const struct watch *watch);
/// What is known so far, to go into a profile.
struct archive *watch_archive(struct watch *watch);
