/// Memory, locks, clocks and number formatting for the agent, which runs inside `malloc` and so cannot use
/// libc's.
#pragma once

#include "wire/system.h"

#include <stdatomic.h>

#define EXPORT __attribute__((visibility("default")))
#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))
/// Lets other files reach a variable without going through the offset table.
#define HIDDEN __attribute__((visibility("hidden")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/// Zeroed private pages, or NULL. All of the agent's private memory comes from here. They are mapped
/// write-only, which processors can read all the same. That keeps them apart from the program's in
/// /proc/PID/maps, so the collector can leave them out.
void *nolibc_map(size_t size);
void nolibc_unmap(void *memory, size_t size);
size_t nolibc_page_bytes(void);
/// Whether the word at `address` can be read, found without faulting.
bool nolibc_readable(uintptr_t address);
/// Lets other threads run for some 100 µs.
void nolibc_sleep(void);
uint64_t nolibc_now_ns(void);
/// Returns the thread's old mask, for nolibc_restore_signals().
uint64_t nolibc_block_signals(void);
void nolibc_restore_signals(uint64_t mask);

/// For rare work. Signals stay blocked while it is held, so no handler can jump out or take it again.
/// A zeroed one is free, which is how a forked child resets it.
struct lock {
	atomic_bool held;
	uint64_t old_signal_mask;
};

void lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);

/// Writes the digits and a NUL, and returns the place of that. `base` is 10 or 16.
char *text_put_number(char *at, uint64_t number, unsigned base);
/// The decimal number that `text` starts with, or 0.
int32_t text_read_number(const char *text);
