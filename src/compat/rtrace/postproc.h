/// `sp-rtrace-postproc`: filters a trace, and writes it as text.
#pragma once

#include "compat/rtrace/groups.h"

struct postproc_options {
	const char *input, *folder; ///< NULL for standard input and output.
	bool wants_help, leaks, compress, resolve;
	bool has_order, has_depth, has_context, has_resources;
	struct group_order order;
	uint64_t depth, context, resources;
	const char *include_path, *exclude_path;
	const char *call_module; ///< Not terminated: it is the start of --call-address.
	size_t call_module_length;
	uint64_t call_start, call_bytes;
	char idle_letter; ///< Of an option that does nothing, or 0.
};

/// `options` starts zeroed, and borrows from `argv`.
MUST_USE struct error *postproc_parse(int argc, char **argv, struct postproc_options *options);
/// With a folder, sets `*created` to the new file's path, which the caller frees.
MUST_USE struct error *postproc_run(const struct postproc_options *options, char **created);
