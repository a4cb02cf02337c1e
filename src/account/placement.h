/// Where a program or library is loaded in one address space.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct placement {
	uint64_t start, end, bias;
	uint32_t module; ///< Its row in the profile.
	bool is_agent;
	uint64_t data_start; ///< Of its writable segments, if the agent has reported that.
};
