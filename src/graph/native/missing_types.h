/// Tells the user where debug information would have named much of the heap.
#pragma once

#include "graph/native/native.h"

void missing_types_note(struct native *native);
