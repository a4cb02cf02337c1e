/// Reads the tables of R's byte code, which tell what each instruction was compiled from.
#pragma once

#include "agent/runtimes/r.h"

/// The expression that a function's body is, or was compiled from.
const void *r_body_expression(const void *closure);
/// One of the byte code's tables, "srcrefsIndex" or "expressionsIndex", or NULL if it has none such.
const void *r_code_table(const void *code, const char *name);
/// What the table has for the instruction at `offset`, or NULL.
const void *r_code_lookup(const void *code, const void *table, size_t offset);
