/// Reads a perf.data file or pipe once, and hands on its records in the order of their times.
#pragma once

#include "open/perf/order.h"

#define PERF_MAGIC "PERFILE2"
#define PERF_MAGIC_BIG_ENDIAN "2ELIFREP"
#define PERF_MAGIC_OLD "PERFFILE"

/// Zero it, but for the handler in `order`. That gets the kernel's records, RECORD_BUILD_ID and
/// RECORD_AUXTRACE. The header grows while a pipe is read.
struct perf_file {
	struct perf_header header;
	struct perf_order order;
	uint64_t unknown_count; ///< Samples of no event in the header.
	char *damage; ///< Why reading stopped early, or NULL.
};

void drop_perf_file(struct perf_file *file);

/// Fails if the header is of no use. Later trouble only sets `damage`. Errors do not name the path.
MUST_USE struct error *perf_file_read(struct perf_file *file, const char *path);
