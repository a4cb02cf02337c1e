/// Tells the agents which programs, ranks and frames to leave out, and notes in the profile that they are
/// missing.
#pragma once

#include "collect/core/options.h"
#include "wire/shared.h"

/// Before any agent connects.
void filters_apply(const struct collector_options *options, struct control *control,
		   struct wire_settings *settings, struct profile *profile);
