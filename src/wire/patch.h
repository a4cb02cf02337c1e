/// Patches over the entries of functions. An agent sends a file to its collector, which decodes the
/// instructions and answers with plans. Addresses are those of the file, without the load bias.
#pragma once

#include "wire/shared.h"

enum {
	/// In place of the version in a `hello`. A `patch_request` follows, with the file's descriptor.
	PATCH_HELLO_VERSION = 0x50000000 | WIRE_VERSION,
	PATCH_MAX_COUNT = 256,
	PATCH_MAX_MOVED_BYTES = 24,
	PATCH_MAX_CODE_BYTES = 72,
	PATCH_MAX_FIXUPS = 6,
	NO_ARGUMENT = 0xff,
};

struct patch_request {
	uint64_t address; ///< Of one function; 0 asks for all the allocation functions that are to be
			  ///< recorded.
	uint64_t wants_known; ///< Whether these include the allocators that are known by name.
};

enum call_action {
	CALL_ALLOCATES,
	CALL_ALLOCATES_INTO, ///< Returns an error number, and stores the block through the argument `block`.
	CALL_ALLOCATES_STRING, ///< As strdup. If it returns the argument `block`, it has allocated nothing.
	CALL_RESIZES,
	CALL_RESIZES_IN_PLACE, ///< As jemalloc's xallocx.
	CALL_FREES,
	CALL_PREPARES, ///< An allocator's constructor. What it maps is the heap, and no `mapping`.
	// These come last, and have the arguments of mmap, munmap and mremap.
	CALL_MAPS,
	CALL_UNMAPS,
	CALL_REMAPS,
};

/// What an allocation function does, and the positions of its arguments.
struct call_shape {
	uint8_t action; ///< An `enum call_action`.
	uint8_t block, size;
	uint8_t count; ///< A factor of the size, or NO_ARGUMENT.
	uint8_t entry; ///< An `enum entry_point`.
	bool has_sixth_argument;
};

/// A field of the moved code that holds the distance from `origin`, an offset in that code, to `target`.
struct patch_fixup {
	uint64_t target;
	uint8_t field, origin;
};

struct patch {
	uint64_t address;
	uint8_t moved[PATCH_MAX_MOVED_BYTES]; ///< What must be at `address`, and gives way to the jump.
	uint8_t code[PATCH_MAX_CODE_BYTES]; ///< Does the same from another place, and goes on in the
					    ///< function.
	struct patch_fixup fixups[PATCH_MAX_FIXUPS];
	uint8_t moved_bytes, code_bytes, fixup_count;
	/// It has at most five arguments, and its callers cannot count on any register that the ABI lets it
	/// change. A compiler that sees all of a function lets them count on those that it leaves alone.
	bool is_conventional;
	struct call_shape shape;
};

/// Only `count` of the patches are sent.
struct patch_answer {
	uint64_t count;
	struct patch patches[PATCH_MAX_COUNT];
};

/// Fills `answer` for the open file. False if the collector cannot be reached. Uses no libc state.
struct address;
bool handshake_for_patches(const struct address *address, int file, const struct patch_request *request,
			   struct patch_answer *answer);
