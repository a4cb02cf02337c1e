/// Reads the list of this process's threads, and their states, from /proc/self/task.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/// Returns a descriptor of the folder, or a negative number.
int tasks_open(void);
/// Calls `visit` for each thread, in the order of their making.
void tasks_each(int folder, void (*visit)(int32_t tid, void *context), void *context);
/// Reads the start of a thread's `stat` file. Returns the letter of its state, or 0 if there is none.
char tasks_read_state(int folder, int32_t tid, char *text, size_t capacity);
/// Whether every thread but the caller is waiting in a system call. False if /proc does not tell.
bool tasks_others_sleep(void);
