/// How much more memory this process can take without failing, or getting another process killed.
#pragma once

#include <stdint.h>

struct spare_memory {
	uint64_t resident_bytes; ///< Within the machine's RAM and the limit of our cgroup.
	uint64_t virtual_bytes; ///< Within `ulimit -v` and `-d`.
};

/// A figure is UINT64_MAX if nothing is known to limit it.
struct spare_memory spare_memory_read(void);
