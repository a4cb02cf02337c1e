/// Shows a sparse copy as the memory of a process: its pointers are as they were, and all other words are 0.
#pragma once

#include "graph/objects/sparse_copy.h"
#include "graph/process/memory_source.h"

struct copy_source {
	struct memory_source source;
	const struct sparse_copy *copy;
};

/// No pointer may have been taken from `copy` yet.
struct copy_source copy_source_new(const struct sparse_copy *copy);
