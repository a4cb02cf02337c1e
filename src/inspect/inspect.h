/// Makes a profile of a process that was never recorded, or of its core file. It has one moment, and in place
/// of stacks its blocks are grouped by size.
#pragma once

#include "profile/profile.h"
#include "symbols/module_files.h"

struct inspect_options {
	bool no_stop; ///< Read the process while it runs.
	bool despite_transfer; ///< Stop it even in a write or a receive that may then return short.
	struct search_path search; ///< Where the files of a core's process are.

	/// May be NULL. Called just before the process is stopped.
	void (*announce)(void *context, uint64_t memory_bytes, uint64_t likely_ns);
	/// May be NULL. It must not wait, since the process may be stopped. `total_bytes` may be 0.
	void (*progress)(void *context, const char *step, uint64_t done_bytes, uint64_t total_bytes);
	void *context;
};

/// The profile has no names yet, and no version or directory. The caller closes its modules' `held_fd`.
/// Errors do not name the process or the file.
MUST_USE struct error *inspect_process(int32_t pid, const struct inspect_options *options,
				       struct profile **out);
MUST_USE struct error *inspect_core(const char *path, const struct inspect_options *options,
				    struct profile **out);
