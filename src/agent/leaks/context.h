/// What stopping a thread needs to know of the processor. Each one's header defines:
///
///   context_save(context, thread)            fills in the registers and the stack pointer
///   context_save_own_vectors(thread)         adds those of the caller's that live through calls
///   context_call_cut_short(context, seen)    the system call that the signal made fail with EINTR, if it can
///                                            be made again; otherwise -1
///   context_restart(context, number, seen)   makes the thread repeat that call
///   context_locals(thread, bytes)            fills in where its static thread-local storage lies
///   CONTEXT_RETURN                           the kernel's `sa_restorer`, or NULL
#pragma once

#include <stdint.h>

/// The system call that a thread was last seen in. `pc` is 0 if there was none.
struct sighting {
	long number;
	uint64_t arguments[6], sp, pc;
};

#if defined(__x86_64__)
#include "agent/leaks/arch/x86_64.h"
#elif defined(__aarch64__)
#include "agent/leaks/arch/aarch64.h"
#else
#error "heaptally cannot stop threads on this processor"
#endif
