/// The reader of the objects of R 4.2 to 4.6.
#pragma once

#include "graph/objects/reader.h"

extern const struct object_reader r_reader;
