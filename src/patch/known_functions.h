/// The allocation functions that are known by name, and those that the user names.
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "wire/patch.h"

/// Functions whose blocks are freed by one another. A family is patched only if all its frees can be.
enum function_family {
	FAMILY_LIBC,
	FAMILY_JEMALLOC,
	FAMILY_TIKV_JEMALLOC,
	FAMILY_MIMALLOC,
	FAMILY_TCMALLOC,
	FAMILY_OPERATORS,
	FAMILY_RUST,
	FAMILY_WRAPPED,
	FAMILY_COUNT,
};

/// False if no allocator is known to have a function of this name.
bool known_function_find(const char *symbol, enum function_family *family, struct call_shape *shape);
/// A build of jemalloc may have any prefix. If `symbol` is its `mallocx`, gives the length of that; else 0.
size_t known_function_jemalloc_prefix(const char *symbol);
/// False unless `name`, which followed such a prefix, is an entry point of jemalloc.
bool known_function_of_jemalloc(const char *name, struct call_shape *shape);
/// The same for the functions that Redis has in front of it.
bool known_function_of_redis(const char *symbol, struct call_shape *shape);
/// The name under which the Rust compiler knows a symbol of its own making; any other as it is.
const char *known_function_plain_name(const char *symbol);

/// As the user gave them: "TYPE:SYMBOL" and prefixes, each perhaps several with commas between.
struct wrap_options {
	struct text_list functions, prefixes;
};

struct wrap {
	char *symbol;
	struct call_shape shape;
	size_t prefix_bytes; ///< 0 unless it comes from a prefix, whose functions need not all exist.
	bool found;
};

struct wraps {
	struct wrap *items;
	size_t count, capacity;
};

/// Adds to `wraps`, which the caller drops even after an error.
MUST_USE struct error *wraps_parse(const struct wrap_options *options, struct wraps *wraps);
void drop_wraps(struct wraps *wraps);
