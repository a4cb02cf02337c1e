/// The agent's part of --leaks and --holders: gathers the roots that only the process knows, and asks the
/// collector to scan.
#pragma once

#include "agent/core/thread.h"
#include "wire/scan.h"

/// For each new image, forked ones too. Does nothing without those options, like the others here.
void leaks_start(void);
/// Once the loader has done its work, and not after a fork.
void leaks_describe_process(struct thread *self);
/// Stops all threads, and waits until the collector has read the process's memory. The caller is inside its
/// guard. `occasion` is SCAN_AT_END, SCAN_BEFORE_TEARDOWN, or 0 for a snapshot.
void leaks_scan(struct thread *self, enum scan_flag occasion);

/// For a program that is Python's interpreter: has it scanned at its first allocation or free once
/// `is_shutting_down` says so, while its modules still have their variables.
void leaks_watch_python(int (*is_shutting_down)(void));
/// Has the process scanned when main() returns or exit() is called, before any destructor runs.
void teardown_hooks_start(void);

/// Puts functions in `real` that clear what the last owner of a block's memory left in it.
void zero_fill_start(void);
