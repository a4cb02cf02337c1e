/// What the handler of STOP_SIGNAL needs to know of the processor. Each one's header defines:
///
///   context_pc(context), context_sp(context)
///   context_is_after_call(context)           whether the signal came as a system call returned
///   context_arguments(context, arguments)    those of that call, but perhaps for the first
///   context_result(context)                  what it returned
///   context_set_result(context, pc, result)  makes the thread go on at `pc` with another result
///   context_save(context, thread)            fills in the registers and the stack pointer
///   context_save_own_vectors(thread)         adds those of the caller's that live through calls
///   context_own_thread_pointer()             the caller's
///   context_locals(thread, bytes)            fills in where its static thread-local storage lies
///   CONTEXT_CALL_BYTES                       the size of the instruction that makes a system call
///   CONTEXT_RETURN                           the kernel's `sa_restorer`, or NULL
#pragma once

#if defined(__x86_64__)
#include "agent/stop/arch/x86_64.h"
#elif defined(__aarch64__)
#include "agent/stop/arch/aarch64.h"
#else
#error "heaptally cannot stop threads on this processor"
#endif
