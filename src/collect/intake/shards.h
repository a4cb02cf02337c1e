/// Enters a batch on several threads, with the same result as on one.
///
/// The live tables are changed in parallel by address, and the sites' accounts and deaths in parallel by
/// site. Between the two, one pass in order keeps the few sums that decide the peaks, and tells each
/// account which peak stood when its event happened.
#pragma once

#include "collect/intake/batch.h"

enum {
	SHARDED_EVENTS = 1 << 15,
	SHARDED_MIN_EVENTS = 1 << 10,
	MAX_SHARD_THREADS = LIVE_SHARD_COUNT
};

struct shards;

/// It makes do with fewer threads if no more can be started.
struct shards *shards_new(unsigned thread_count);
void shards_free(struct shards *shards);
/// The batch must not cross a boundary of the calendar. It leaves the books' clock at some event's time.
void shards_enter(struct shards *shards, struct batch *batch, struct accounts *accounts);
