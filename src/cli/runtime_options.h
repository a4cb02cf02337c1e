/// The options that choose which language runtimes a recording looks into.
#pragma once

#include "base/error.h"

/// Each sets its own bits of a uint32_t of `enum runtime_part`s that are off.
struct error *parse_runtimes(const char *text, void *field);
struct error *parse_python_domains(const char *text, void *field);
