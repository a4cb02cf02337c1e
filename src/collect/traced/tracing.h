/// `run --pages`: a tracer of system calls takes the place of the agents.
///
/// The tracer's thread measures, and posts what it has seen to the draining thread, in order.
#pragma once

#include "collect/collector.h"
#include "wire/trace.h"

/// What the tracer is to call. Once, before collector_run(). It stays valid as long as the process lives.
struct trace_observer tracing_begin(struct collector *collector, bool failed_to_fix_addresses);

/// For the collector, once the recording is over: enters the last events of the processes that have died.
/// Does nothing unless tracing has begun.
void tracing_finish(struct collector *collector);
