/// Builds a profile of one process from another tool's figures.
#pragma once

#include "profile/profile.h"

/// A zeroed one is not ready; see import_start().
struct import {
	struct profile *profile;
	struct map modules, places, frames, nodes, sites;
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
};

/// These give rows, the same for the same arguments.
uint32_t import_frame(struct import *import, const struct imported_frame *frame);
/// The site of a stack of `count` frames, innermost first.
uint32_t import_site(struct import *import, const uint32_t *frames, size_t count);

/// Fills in what follows from the sites and from `run`, and hands the profile over.
struct profile *import_finish(struct import *import);

/// For sorting cells or shapes, which both start with their site.
int import_compare_sites(const void *a, const void *b);

/// The length of a C++ function's name without its arguments and what follows them.
size_t function_name_length(const char *function);
