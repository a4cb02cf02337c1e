/// Stops one thread of the process that is being attached to, and has it call a function. The others run
/// on.
#pragma once

#include "launch/attach/arch.h"
#include "launch/attach/target.h"

struct tracee {
	int32_t tid; ///< 0 if none is held.
	const struct target *target;
	struct stopped_thread thread;
	struct registers registers;
};

/// Leaves `out->tid` 0, with no error, if the thread has ended. One that does not stop in time stays
/// traced, and is let go when this command ends.
MUST_USE struct error *tracee_stop(const struct target *target, int32_t tid, uint64_t deadline_ns,
				   struct tracee *out);
/// Lets it go on. A system call that the stop cut short is made again, or finished by the agent.
void drop_tracee(struct tracee *tracee);

/// Has the thread call `function(copy, argument)`, where `copy` is `data` on its stack, and copies the
/// data back. Its registers, errno and signal mask are then as before. If the call does not return by
/// the deadline, the thread is let go, and finishes it alone.
MUST_USE struct error *tracee_call(struct tracee *tracee, const struct target *target, uint64_t function,
				   void *data, size_t size, uint64_t argument, uint64_t deadline_ns);
