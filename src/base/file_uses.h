/// The files that one command reads and writes, listed so that no output replaces an input or another output.
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdbool.h>

struct file_use;

/// A zeroed one is empty.
struct file_uses {
	ARRAY(struct file_use *) inputs, outputs;
};

/// Each fails if the file is already listed in a way that conflicts, under whatever name. `label` says where
/// it comes from, such as "--junit" or "the program". A NULL `path` is passed over, and so is an output that
/// is listed again with the same label.
MUST_USE struct error *file_uses_read(struct file_uses *uses, const char *label, const char *path);
MUST_USE struct error *file_uses_write(struct file_uses *uses, const char *label, const char *path);
void drop_file_uses(struct file_uses *uses);
