/// Finishes a system call that a ptrace stop has cut short: waits for the time that was left, or moves the
/// rest of the data, and gives the program the result of the whole call.
#pragma once

#include "wire/interrupted_call.h"

#include <ucontext.h>

/// For the handler of STOP_SIGNAL, with all signals blocked. It returns when the call would have.
void call_finish(const struct finish_request *request, ucontext_t *context);
