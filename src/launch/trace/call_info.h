/// PTRACE_GET_SYSCALL_INFO, which glibc declares only from 2.31 on.
#pragma once

#include "wire/system.h"

#include <sys/types.h>

enum {
	CALL_INFO_REQUEST = 0x420e,
	CALL_INFO_ENTRY = 1,
	CALL_INFO_EXIT = 2,
};

/// The kernel's `struct ptrace_syscall_info`, without the part for seccomp.
struct call_info {
	uint8_t op;
	uint32_t arch;
	uint64_t instruction_pointer, stack_pointer;
	union {
		struct {
			uint64_t nr, args[6];
		} entry;
		struct {
			int64_t rval;
			uint8_t is_error;
		} exit;
	};
};

/// Of a stopped tracee. False before Linux 5.3.
static inline bool call_info_read(pid_t tid, struct call_info *out)
{
	*out = (struct call_info){ 0 };
	return SYSTEM(ptrace, CALL_INFO_REQUEST, tid, sizeof *out, out) > 0;
}
