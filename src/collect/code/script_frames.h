/// The frames of Python, R and other scripts, which agents send together with their names.
#pragma once

#include "collect/code/code_map.h"
#include "wire/runtimes.h"

/// The record's text is followed by a NUL, at `bytes` from the record's start.
void script_frames_add(struct code_map *map, const struct script_frame_record *record, size_t bytes);
/// The frame for a word that has FRAME_WORD_SCRIPT set.
uint32_t script_frames_find(struct code_map *map, uint64_t word);
