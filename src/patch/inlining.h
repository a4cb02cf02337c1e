/// Asks a file's debugging information whether calls of some functions were inlined.
#pragma once

#include "patch/binary.h"

struct inlining {
	bool is_known; ///< The debugging information covers at least one of the functions.
	/// One that was inlined, and a function outside the set that holds the copy; or both NULL.
	char *callee, *caller;
};

/// Looks for copies of the first `count` of `functions` outside all `recorded_count` of them. It looks in the
/// source files that define them, and in those optimised at link time, up to a limit.
struct inlining inlining_find(const struct binary *binary, const struct function *functions, size_t count,
			      size_t recorded_count);
void drop_inlining(struct inlining *inlining);
