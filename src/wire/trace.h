/// The events that the ptrace tracer of --pages reports to the collector, in a recording that has no agent.
#pragma once

#include "wire/mapping.h"
#include "wire/record.h"

#include <stddef.h>

enum trace_event_type {
	TRACE_FORK, ///< `value` is the parent.
	TRACE_EXEC, ///< `text` is the executable, and `data` the arguments, each ended by a NUL.
	TRACE_MODULE, ///< `data` is a module_record. It comes before the first stack that needs it.
	TRACE_MAPPING, ///< `data` is the stack of a new range, in the words of a RECORD_SITE.
	TRACE_EXIT, ///< `value` is the status, as a shell gives it.
	TRACE_GAP, ///< `value` is an `enum trace_gap`.
};

/// Ways in which tracing falls short, or changes the program.
enum trace_gap {
	GAP_PRIVILEGED, ///< The program is setuid or has capabilities.
	GAP_FOREIGN, ///< Its system calls are those of another processor.
	GAP_TRACES, ///< It calls ptrace itself.
	GAP_SUDDEN_END, ///< Its memory was gone before it could be measured.
	GAP_COUNT,
};

struct trace_event {
	enum trace_event_type type;
	int32_t pid, tid, value;
	struct mapping_change change;
	const char *text;
	const void *data;
	size_t data_bytes;
};

/// An address space. Processes that share one, as after `vfork`, are listed once.
struct traced_space {
	int32_t pid;
	int32_t tid; ///< A living thread: /proc shows no memory under the id of one that has ended.
};

/// Called on the tracing thread, while the thread concerned stands still. Arguments are borrowed.
struct trace_observer {
	void (*report)(void *context, const struct trace_event *event);
	/// At most `release_bytes` are about to be released by `pid`, and none will be until this returns.
	void (*measure)(void *context, const struct traced_space *spaces, size_t count, int32_t pid,
			uint64_t release_bytes, bool is_ending);
	void *context;
};
