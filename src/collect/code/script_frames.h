/// What the collector does for language runtimes: it keeps their frames, which come with their names.
#pragma once

#include "collect/process_tree.h"
#include "wire/runtimes.h"

/// The record's text is followed by a NUL, at `bytes` from the record's start.
void script_frames_add(struct collector *collector, const struct script_frame_record *record, size_t bytes);
/// The frame for a word that has FRAME_WORD_SCRIPT set.
uint32_t script_frames_find(struct collector *collector, uint64_t word);

/// The mean distance between the samples of a heap entry point; 0 if every block is recorded.
uint32_t entry_sample_bytes(const struct collector *collector, enum entry_point entry);
