/// Finds the installed package of Python, R or Julia that a frame belongs to, and the call into such a
/// package through which a site's memory came.
#pragma once

#include "query/stacks.h"

/// A part of a longer text. It is empty if there is no such package.
struct package_name {
	const char *text;
	int length;
};

/// The package that a script frame's source file, or a native frame's library, was installed with.
struct package_name package_of(const struct label *label);
bool package_names_equal(struct package_name a, struct package_name b);

/// What the line that names the site had called, such as "pandas.read_parquet", and whether a worker thread
/// made the allocation for it. Empty if that line is native code, or called no library. The caller frees it.
char *package_call_of(const struct stacks *stacks, uint32_t site);
