/// `run --pages`: a tracer of system calls takes the place of the agents.
///
/// The tracer's thread measures, and posts what it has seen to the draining thread, in order.
#pragma once

#include "collect/collector.h"
#include "wire/trace.h"

/// What the tracer is to call. Once, before collector_run(). It stays valid as long as the process lives.
struct trace_observer tracing_begin(struct collector *collector);

// For the rest of the collector. They do nothing unless tracing has begun.

/// Puts the peaks and their ledgers in a profile that is otherwise drawn up.
void tracing_draw(const struct collector *collector, struct profile *profile);
void tracing_renumber_sites(struct collector *collector, const uint32_t *new_sites);
