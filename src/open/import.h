/// Builds a profile of one process from another tool's figures.
#pragma once

#include "profile/profile.h"

/// A zeroed one is not ready; see import_start().
struct import {
	struct profile *profile;
	struct map modules, places, frames, nodes, sites;
	uint32_t truncated_frame;
};

/// The profile has one process with one thread.
struct import import_start(void);
void drop_import(struct import *import);

/// Any of the texts may be empty. `function` may have its arguments, which are dropped.
struct imported_frame {
	const char *function, *file, *module;
	uint32_t line;
	uint64_t address;
	bool is_script;
	uint8_t language; ///< If the format tells it.
};

/// These give rows, the same for the same arguments.
uint32_t import_frame(struct import *import, const struct imported_frame *frame);
/// One address with the `count` functions that are inlined there, innermost first.
uint32_t import_inlined_frame(struct import *import, const struct imported_frame *frames, size_t count);
/// A frame whose place is found later.
uint32_t import_unnamed_frame(struct import *import, uint32_t module, uint64_t address);
/// The root of the stacks that are not whole.
uint32_t import_truncated_frame(struct import *import);
/// Uses the function, the file and the line. Gives `inlined_into` if there is no function.
uint32_t import_place(struct import *import, const struct imported_frame *frame, uint32_t inlined_into);
uint32_t import_callee(struct import *import, uint32_t node, uint32_t frame);
uint32_t import_site_at(struct import *import, uint32_t node);
/// The node of a stack of `count` frames, innermost first.
uint32_t import_node(struct import *import, const uint32_t *frames, size_t count);
/// The site of a stack of `count` frames, innermost first.
uint32_t import_site(struct import *import, const uint32_t *frames, size_t count);

/// Frees the indexes of frames, nodes and sites, once no more of those will come.
void import_end_stacks(struct import *import);
void import_set_duration(struct import *import, uint64_t duration_ns);
/// Fills in what follows from the sites and from `run`, and hands the profile over.
struct profile *import_finish(struct import *import);
/// Hands over a profile whose processes and threads the reader has filled in.
struct profile *import_take(struct import *import);

/// For sorting cells or shapes, which both start with their site.
int import_compare_sites(const void *a, const void *b);

/// The length of a C++ function's name without its arguments and what follows them.
size_t function_name_length(const char *function);
