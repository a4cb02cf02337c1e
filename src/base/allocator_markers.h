/// The prefixes of the messages and settings that each allocator leaves in a binary, even in one without
/// symbols. They show that an allocator was linked into a program or a library.
#pragma once

#define JEMALLOC_MARKER "<jemalloc>: "
#define MIMALLOC_MARKER "mimalloc: "
#define TCMALLOC_MARKER "TCMALLOC_"
