/// Hooks that are not exported. The function's entry in its library's symbol table is pointed at the
/// hook, which catches every later binding (RTLD_DEEPBIND and dlsym too), and the bindings that
/// exist already are rewritten. A program that probes for such a function finds what it would alone.
/// patchable.h has the exceptions.
#pragma once

#include "agent/core/objects.h"

struct redirection {
	const char *name;
	void *hook;
	/// Points to a function pointer, which gets the real function before the hook can be called.
	/// It must be NULL beforehand, and stays so if the function is not found.
	void *original;
};

#define REDIRECTION(name, hook, original) \
	{ \
		name, (void *)(hook), &(original) \
	}

/// Redirects those of the functions that `provider` defines; with NULL, each one's first definition.
/// False if some memory could not be made writable.
bool redirect(struct link_map *provider, const struct redirection *rows, size_t count);
/// Redirects only the calls that `object` makes. The original is set only if it is NULL.
/// False if the object does not import the function, or its memory could not be made writable.
bool redirect_import(const struct link_map *object, const struct redirection *row);
/// The word that holds the function's address for `object`, if that is bound at once. Otherwise NULL.
void *const *redirect_find_import(const struct link_map *object, const char *name);
/// Replaces `old` wherever the initialised data of `object` holds it.
void redirect_pointers(const struct link_map *object, const void *old, const void *hook);
