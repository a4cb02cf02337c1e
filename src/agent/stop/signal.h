/// Handles STOP_SIGNAL, by which a thread is asked to finish an interrupted system call or to stop for a
/// leak scan. The handler stays installed, and passes glibc's own uses of that signal on.
#pragma once

#include "wire/interrupted_call.h"

#include <ucontext.h>

/// From now on, a tracer may ask for a call to be finished. Call it before each stop, since glibc installs
/// its own handler when the first thread is made.
void stop_signal_listen(void);
/// The same, and has `halt` called for each signal that is queued with a number.
void stop_signal_listen_for_halt(void (*halt)(const ucontext_t *context, uint32_t number));
/// The mask of the signals that the program ignores. The kernel drops those only while they are not blocked;
/// otherwise it wakes another thread for them, whose epoll_wait() then fails with EINTR.
uint64_t stop_signal_find_ignored(void);
