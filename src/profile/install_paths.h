/// The parts of a path that mark a file as installed code and not the user's own. Reports charge what such
/// code allocates to its caller, and --redact keeps these parts so that they still can.
#pragma once

#include <stdbool.h>

enum install_kind {
	INSTALL_BINARY = 1 << 0, ///< A library of the system, an interpreter or a package.
	INSTALL_STD_SOURCE = 1 << 1, ///< Source of the standard library of C++ or Rust.
	INSTALL_PYTHON_PACKAGE = 1 << 2,
	INSTALL_JULIA_PACKAGE = 1 << 3,
	INSTALL_PYTHON_LIBRARY = 1 << 4,
	INSTALL_JULIA_SOURCE = 1 << 5,
	INSTALL_JULIA_BINARY = 1 << 6,
	INSTALL_NODE_PACKAGE = 1 << 7,
	INSTALL_ANY = 0xff,
};

struct install_path {
	const char *part;
	unsigned kinds;
	bool is_prefix; ///< Otherwise it may be anywhere in the path.
};

/// The most specific part of `path` that is of one of the `kinds`, or NULL.
const struct install_path *install_path_find(const char *path, unsigned kinds);
