/// Puts into words what a recording could not see.
#pragma once

#include "collect/family.h"

/// A program ran without an agent. `row` is its process, or the parent if the child is unknown.
void blind_spot_program(struct collector *collector, uint32_t row, enum verdict verdict, const char *path);
void blind_spot_reported(struct collector *collector, struct image *image,
			 const struct blind_spot_record *record);
