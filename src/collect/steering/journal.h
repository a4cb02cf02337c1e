/// Writes the event log, under numbers of its own that no merging of sites or threads changes.
/// The draining thread calls these, in the events' one order.
#pragma once

#include "base/error.h"
#include "profile/log/event.h"

struct collector;
struct image;
struct profile;
struct journal;

MUST_USE struct error *journal_new(struct collector *collector, const char *path, uint64_t limit_bytes,
				   struct journal **out);
void journal_free(struct journal *journal);

/// The event's `thread`, `site` and `node` are the collector's; its time and process are filled in.
/// `image` is NULL for a mark or a snapshot.
void journal_add(struct journal *journal, struct image *image, struct log_event event);
/// Until the next call, gives allocations this text, which is borrowed, and releases this stack.
/// `journal` may be NULL.
void journal_expect(struct journal *journal, const char *text, uint32_t node);

/// Between rounds: hands events that have waited for a while to the file.
void journal_tend(struct journal *journal);
/// Writes the last events, and notes in the collector's profile if some are missing.
void journal_end_events(struct journal *journal);
/// Ends the file with the names of `named`, which is the final profile.
void journal_end(struct journal *journal, const struct profile *named);
