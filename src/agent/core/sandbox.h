/// A program may install a seccomp filter that kills it for any system call that it does not make itself.
/// The agent keeps a copy of each filter, and runs it before every call of its own (wire/system.h).
#pragma once

#include <stdbool.h>

/// Hooks for libc's prctl() and syscall(), through which filters are installed, and the real functions.
int sandbox_prctl(int option, long a, long b, long c, long d);
long sandbox_syscall(long number, long a, long b, long c, long d, long e, long f);
extern int (*sandbox_real_prctl)(int option, ...);
extern long (*sandbox_real_syscall)(long number, ...);

/// What the program last gave to PR_SET_PTRACER, which the kernel does not tell.
extern _Atomic long sandbox_ptracer;

/// Filters last through exec, and a new agent cannot read them. True if they could kill it.
bool sandbox_endangers_new_agent(void);
