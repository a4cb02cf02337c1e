/// Relates a trace's addresses to the files that were mapped there.
#pragma once

#include "open/rtrace/trace.h"
#include "profile/profile.h"

/// The pages of an ELF file that hold code, as the file numbers them.
struct code_segment {
	uint64_t start, end;
	bool is_fixed; ///< The file is not position-independent.
};

/// The first executable segment. False if the file cannot be read or has none.
bool code_segment_find(const char *path, struct code_segment *out);

struct located_mapping {
	uint32_t module; ///< 0 until it is needed.
	uint64_t bias; ///< The trace's address less the file's.
};

/// Adds a trace's frames to a profile, for the symbolizer. Start with the first three fields set.
struct frame_index {
	const struct trace *trace;
	struct profile *profile;
	const char *root; ///< Where the traced machine's files are, or NULL.
	struct map by_address;
	ARRAY(struct located_mapping) mappings;
};

/// The profile's frame for a return address. The trace may gain mappings between calls. A file whose code is
/// not of the mapping's size gets a note in the profile.
uint32_t frame_index_get(struct frame_index *index, uint64_t address);
/// Names the frames.
void frame_index_resolve(struct frame_index *index);
void drop_frame_index(struct frame_index *index);

/// The parts of what follows an address in a resolved trace. Each string is NULL if it is not there.
struct frame_name {
	char *function; ///< Without its arguments.
	char *file, *module;
	uint32_t line;
};

struct frame_name frame_name_parse(const char *description);
void drop_frame_name(struct frame_name *name);
