/// The reader of the objects of C, C++, Rust and Fortran. It takes on any process, so it is listed last.
#pragma once

#include "graph/objects/reader.h"

extern const struct object_reader native_reader;
