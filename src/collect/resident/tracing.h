/// `run --pages`: a tracer of system calls takes the place of the agents.
///
/// The tracer's thread measures, and posts what it has seen to the main thread, in order.
#pragma once

#include "collect/core/state.h"
#include "wire/trace.h"

/// What the tracer is to call. Once, before collector_run(). It stays valid as long as the process lives.
struct trace_observer tracing_begin(struct collector *collector, bool failed_to_fix_addresses);
