/// What stopping a thread needs to know of the processor. Each one's header defines:
///
///   context_save(context, thread)      fills in the registers and the stack pointer
///   context_was_cut_short(context)     whether the signal made a system call fail with EINTR
///   context_pc(context)
///   context_call_number(context)       of that call, if the code before it tells; otherwise -1
///   context_restart(context, number)   makes the thread repeat that call
///   context_locals(thread, bytes)      fills in where the static thread-local storage of that size lies
///   context_return                     the kernel's `sa_restorer`
#pragma once

#if defined(__x86_64__)
#include "agent/leaks/arch/x86_64.h"
#else
#error "heaptally cannot stop threads on this processor"
#endif
