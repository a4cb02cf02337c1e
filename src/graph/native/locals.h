/// Follows the pointers in the variables of running functions by their types.
#pragma once

#include "graph/native/native.h"

void locals_follow(struct native *native);
