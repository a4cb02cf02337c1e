/// A tracker is a set of hooks that exist only when --track asks for them. See wire/trackers.h.
#pragma once

#include "agent/core/redirect.h"
#include "agent/resources/resource.h"
#include "wire/trackers.h"

/// Any field may be zero.
struct tracker {
	struct resource_type *types; ///< They are in the profile even if none is ever created.
	size_t type_count;
	/// Several trackers may hook one function; each then calls the one before it.
	const struct redirection *hooks;
	size_t hook_count;
	bool hooks_later_libraries; ///< Its functions may come with a library that is opened later.
	/// Once per program, inside the guard, after the hooks are in place.
	void (*start)(struct thread *self);
	/// In a forked child, inside the guard.
	void (*after_fork)(struct thread *self);
	/// Inside the guard, before the process announces its exit.
	void (*finish)(struct thread *self);
};

#define TRACKER_TYPES(array) .types = (array), .type_count = LENGTH(array)
#define TRACKER_HOOKS(array) .hooks = (array), .hook_count = LENGTH(array)

/// Declares `real_NAME` and starts the definition of `hook_NAME`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TRACKER_HOOK(result, name, parameters) \
	static result(*real_##name) parameters; \
	static result hook_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

/// The same for any function with up to six integer or pointer arguments, `a` to `f`, variadic or not.
/// Of a narrower argument or result, only the low bits have a meaning.
typedef uintptr_t word;
#define WORD_HOOK(name) \
	static word (*real_##name)(word, ...); \
	static word hook_##name(word a, word b, word c, word d, word e, word f)
#define CALL_REAL(name) real_##name(a, b, c, d, e, f)

#define TRACKER_ROW(name) REDIRECTION(#name, hook_##name, real_##name)

#define X(name, resources, summary) extern HIDDEN const struct tracker name##_tracker;
TRACKERS(X)
#undef X

/// Starts those that the settings ask for. Once per program, inside the first thread's guard.
void trackers_start(struct thread *self);
/// Starts one that is not in the table. It must live as long as the process.
void tracker_start(struct thread *self, const struct tracker *tracker);
void trackers_after_fork(struct thread *self);
void trackers_finish(struct thread *self);
