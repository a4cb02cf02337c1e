/// The reader of the objects of Julia 1.10 to 1.12.
#pragma once

#include "graph/objects/reader.h"

extern const struct object_reader julia_reader;
