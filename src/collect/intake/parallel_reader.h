/// Reads the heap events of many busy rings at once, and enters them by the steps of account/parallel.h.
///
/// A step ends before any record that must be seen in order with all others, such as a fork or a mark, and
/// before anything that is malformed. The ordinary merge of round.c reads those, and all stretches that are
/// too short to be worth sharing.
#pragma once

#include "collect/intake/intake.h"

/// The threads start when they are first needed.
struct parallel_reader *parallel_reader_new(struct intake *intake, uint32_t thread_count);
void parallel_reader_free(struct parallel_reader *self);

/// Enters the first events of the readers in the intake's queue, if that is worthwhile, and none from `cut`
/// on. The queue must not be empty. Returns 0, or the stamp up to which the caller must merge before it calls
/// again.
uint64_t parallel_reader_step(struct parallel_reader *self, uint64_t cut);
/// At the end of a round.
void parallel_reader_rest(struct parallel_reader *self);
/// The time that has been spent on work which its threads share.
uint64_t parallel_reader_shared_ns(const struct parallel_reader *self);
