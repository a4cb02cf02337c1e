/// Numbers the statements of parsed R code in the order of its text, and finds the one that is running. The
/// whole is number 0, and each expression directly within braces has the next.
#pragma once

#include "agent/runtimes/r.h"

#define R_STATEMENT_UNKNOWN UINT32_MAX

/// Called for each call within the code, with the number of its statement and of the last one that has begun.
typedef void r_call_visitor(const void *call, uint32_t statement, uint32_t last, void *context);

/// Returns the number of the last statement. `visit` may be NULL.
uint32_t r_statements_walk(const void *body, r_call_visitor *visit, void *context);
/// The statement of `body` that holds the position, if exactly one can.
uint32_t r_statement_at(const void *body, struct r_position position);
