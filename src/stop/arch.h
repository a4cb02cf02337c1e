/// The registers of a thread that ptrace has stopped. Each processor has its own file in arch/.
#pragma once

#include "stop/thread.h"

/// How often to look for a thread's system call before its stop. More than once only where a stop loses it.
extern const int arch_max_samples;

/// Fills in `registers`, and in `call` the system call that the thread is returning from. False if the thread
/// has gone.
bool arch_read_thread(struct stopped_thread *thread);
/// For a call that has failed with EINTR: has it made again with the same arguments.
void arch_repeat_call(const struct stopped_thread *thread);
