/// Stops the other threads of this process, without ptrace.
///
/// It uses the signal that glibc keeps for setuid(), which no program can block or catch through libc. A
/// system call that the signal cuts short is made again, so the program never sees EINTR; a timeout that
/// the kernel does not count down starts over.
#pragma once

#include "agent/guest.h"
#include "wire/scan.h"

#include <signal.h>

/// Waits until no other thread is between these two calls, and blocks the caller's signals. False if there
/// is no memory; halt_end() must not follow then.
/// It fills in the record's list, whose first entry has all but the caller's registers and stack pointer.
bool halt_begin(struct scan_record *record);
void halt_end(void);
/// For the only thread of a forked child.
void halt_after_fork(void);
