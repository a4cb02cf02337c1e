/// Follows a process tree with ptrace, and stops it wherever it is about to release pages.
///
/// The tracer is not the program's parent, and is outside its session, so signals, job control and exit
/// statuses take their usual ways. If the tracer dies, the kernel lets the program run on.
#pragma once

#include "base/error.h"
#include "wire/trace.h"

/// Starts a thread that traces `root` and all its descendants until they or this process end. `root` must
/// not have run its program yet. The error says why the system forbids tracing, if it does.
MUST_USE struct error *tracer_start(int32_t root, struct trace_observer observer);
