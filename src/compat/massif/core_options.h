/// The options that Valgrind takes with any tool, and that mean nothing without Valgrind.
#pragma once

#include <stdbool.h>

/// `name` has its dashes, and no value.
bool is_valgrind_core_option(const char *name);
