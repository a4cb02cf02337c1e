/// Reads from /proc which system call a thread is waiting in, and since when, without disturbing the
/// thread.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct system_call {
	int64_t number; ///< Negative for none.
	uint64_t arguments[6];
	uint64_t sp, pc; ///< Just after the call.
};

struct syscall_sample {
	struct system_call call;
	uint64_t wait_count; ///< How often the thread had given up its core by then.
	/// When it last ran, by two clocks that the scheduler keeps for `core`. Read only for calls that the
	/// kernel does not resume; 0 if unknown.
	uint64_t run_clock_ns, load_clock_ns;
	int core;
	bool is_running; ///< Perhaps in a system call, which the kernel then does not name.
};

struct syscall_sample syscall_sample_take(int32_t tid);
/// When the thread had begun to wait, by CLOCK_REALTIME, or a little later. 0 if that is unknown.
uint64_t syscall_sample_started_ns(const struct syscall_sample *sample);
/// The number after `key` in the thread's status, or 0.
uint64_t thread_status_number(int32_t tid, const char *key, int base);
uint64_t thread_count_waits(int32_t tid);
