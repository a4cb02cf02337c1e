/// Recognises the paths of installed code, as opposed to the user's own.
#include "profile/install_paths.h"

#include "base/macros.h"
#include "base/text.h"

/// The first that matches counts.
static const struct install_path paths[] = {
	{ "-packages/", INSTALL_PYTHON_PACKAGE | INSTALL_BINARY },
	{ "/lib-dynload/", INSTALL_BINARY },
	{ "/lib/python3", INSTALL_PYTHON_LIBRARY },
	{ "/lib64/python3", INSTALL_PYTHON_LIBRARY },
	{ "/lib/R/", INSTALL_BINARY },
	{ "/lib/julia/", INSTALL_JULIA_BINARY | INSTALL_BINARY },
	{ "/share/julia/", INSTALL_JULIA_SOURCE },
	{ "/.julia/packages/", INSTALL_JULIA_PACKAGE | INSTALL_BINARY },
	{ "/.julia/", INSTALL_BINARY },
	{ "/node_modules/", INSTALL_NODE_PACKAGE | INSTALL_BINARY },
	{ "/include/c++/", INSTALL_STD_SOURCE },
	{ "/usr/lib", INSTALL_BINARY, true },
	{ "/lib", INSTALL_BINARY, true },
	{ "/rustc/", INSTALL_STD_SOURCE, true },
	{ "/usr/src/rustc-", INSTALL_STD_SOURCE, true },
	{ "library/alloc/", INSTALL_STD_SOURCE, true },
	{ "library/core/", INSTALL_STD_SOURCE, true },
	{ "library/std/", INSTALL_STD_SOURCE, true },
};

const struct install_path *install_path_find(const char *path, unsigned kinds)
{
	for (const struct install_path *row = paths; row < paths + LENGTH(paths); row++)
		if (row->kinds & kinds &&
		    (row->is_prefix ? starts_with(path, row->part) : !!strstr(path, row->part)))
			return row;
	return NULL;
}
