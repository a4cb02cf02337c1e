/// Hands the recording so far to the options' `publish`, once in each period.
#pragma once

#include <stdint.h>

struct collector;

/// A zeroed one has yet to publish.
struct publisher {
	uint64_t last_period; ///< The number of the period in which it last began.
	uint64_t rests_until_us; ///< UINT64_MAX while a profile is under way.
};

/// After every round, if the options have a period.
void publisher_poll(struct collector *collector);
