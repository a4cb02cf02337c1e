/// The table of the collector's features.
#pragma once

#include "collect/core/feature.h"

/// Ends with NULL.
extern const struct feature *const all_features[];
