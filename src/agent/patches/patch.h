/// Hooks that see every call of a function, even those that pass no import: a jump is written over its
/// first instructions. The collector decodes them, and notes in the profile why it refuses a patch.
///
/// Callers are inside their thread's guard, and between records. No other thread may be within the
/// function's first instructions, so patch a library before it is used. A patch stays as long as its library.
#pragma once

#include "agent/core/objects.h"
#include "agent/core/thread.h"
#include "wire/attach.h"
#include "wire/open_files.h"
#include "wire/patch.h"

/// Makes every call of `function`, which has a symbol in a loaded file, a call of `hook`. `original` points
/// to a function pointer, which gets what `function` was before the hook can be called. The hook may
/// change the registers that the ABI allows, so a function that calls nothing outside its file is refused.
/// False if the code was left alone. Takes some milliseconds the first time that a file is asked about.
bool patch_entry(void *function, void *hook, void *original);

/// What a hook knows of the function that it stands for.
struct patched {
	void *original;
	struct call_shape shape;
};

/// Where a patched function's calls go.
struct patch_route {
	void *hook;
	enum {
		ROUTE_PLAIN,
		ROUTE_SIXTH_ARGUMENT, ///< The `struct patched` takes the place of that argument.
		ROUTE_PRESERVING, ///< For `preserving_hook`.
	} kind;
};

/// Opens the object's file.
struct readable_file patch_open_file(const struct link_map *object);
/// Has the collector plan patches for the file. NULL if it gave no answer.
struct patch_answer *patch_ask(int file, struct patch_request request);
/// The same for the function at `address` in a loaded object.
struct patch_answer *patch_ask_for_function(const struct link_map *object, uintptr_t address);
void patch_answer_free(struct patch_answer *answer);
/// Applies all of the patches, or none. `route` is called for each before any takes effect.
bool patch_apply(const struct link_map *object, const struct patch_answer *answer,
		 struct patch_route (*route)(const struct patch *, const struct patched *, void *context),
		 void *context);

/// Frees what the patches of a library needed, once it is unloaded. Any other pointer does nothing.
void patch_release(const void *object);

/// During an attach, threads may be inside the functions, and only the `attach` command can stop them. So the
/// jumps are collected here, and that command writes them.
struct deferred_jumps {
	bool is_collecting;
	size_t count;
	struct attach_jump items[PATCH_MAX_COUNT];
};

extern HIDDEN struct deferred_jumps deferred_jumps;

/// Writes those jumps for a process that has attached itself, where nobody can stop the other threads. It
/// waits until all of them are in system calls, and reports a blind spot if that does not happen soon.
void patch_write_deferred(struct thread *self);
