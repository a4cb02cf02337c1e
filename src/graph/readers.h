/// Lists the readers of objects.
#pragma once

#include "graph/objects/reader.h"

/// Ends with NULL. Those of runtimes come first, since a header is better evidence than a vtable.
extern const struct object_reader *const object_readers[];
