/// Lets one thread at a time ask for a scan, and stops the others with a signal where the collector cannot
/// stop them with ptrace.
#pragma once

#include "agent/core/nolibc.h"
#include "wire/scan.h"

/// Waits until no other thread is between these two calls, and blocks the caller's signals. False if there
/// is no memory; halt_end() must not follow then.
/// The record's list gets one entry, which has all but the caller's registers and stack pointer.
bool halt_begin(struct scan_record *record);
/// Stops the other threads, and adds them to the list. It is only for a process that is exiting, because a
/// signal's handler cannot tell which system call it has cut short: such a thread stays stopped.
void halt_others(struct scan_record *record);
void halt_end(void);
/// For the only thread of a forked child.
void halt_after_fork(void);
