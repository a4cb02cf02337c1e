/// Decides which functions of a file are patched.
#pragma once

#include "patch/binary.h"
#include "patch/known_functions.h"

struct patch_set {
	ARRAY(struct patch) patches; ///< At most PATCH_MAX_COUNT.
	ARRAY(char *) unseen; ///< Sentences on what had to be left alone.
	unsigned nameless_suspects; ///< If not 0, patch_set_find_nameless() has more to look for.
};

/// Looks for the functions in `wraps`, and marks those that it finds. With `wants_known`, looks for the
/// known allocators too. `name` is what the sentences call the file.
struct patch_set patch_set_for_allocators(struct binary *binary, const char *name, bool wants_known,
					  struct wraps *wraps);
/// Searches the file's constant data for the suspected allocators, which have no symbols there. That is slow
/// in a large file, and gives only sentences, so no process need wait for it.
struct patch_set patch_set_find_nameless(const struct binary *binary, const char *name, unsigned suspects);
/// For the one function at `address`.
struct patch_set patch_set_for_function(struct binary *binary, const char *name, uint64_t address);
void drop_patch_set(struct patch_set *set);
