/// Each thread's deepest stack, from the records of the tracker `stack`.
#pragma once

#include "base/array.h"
#include "profile/profile.h"
#include "wire/layout_records.h"

struct collector;
struct reader;

struct deep_step {
	uint32_t frame, bytes;
};

struct deep_path {
	ARRAY(struct deep_step) steps; ///< Outermost first.
};

/// A thread's row holds one more than its index here, so it survives the renumbering of threads.
struct deep_stacks {
	ARRAY(struct deep_path) paths;
};

void deep_stacks_free(struct deep_stacks *stacks);

/// `bytes` is the size of the record's body.
void deep_stacks_read(struct collector *collector, struct reader *reader,
		      const struct deep_stack_record *record, size_t bytes);
void deep_stacks_read_use(struct collector *collector, const struct reader *reader,
			  const struct stack_use_record *record);
/// Fills the `deep_frames` of a copy of the collector's profile.
void deep_stacks_draw(const struct deep_stacks *stacks, struct profile *profile);
