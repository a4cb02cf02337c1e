/// The names under which a ledger's items give the allocator that keeps freed memory. Any other allocator
/// goes by the name of its file, and one that cannot be told by an empty name.
#pragma once

#define ALLOCATOR_GLIBC "glibc"
#define ALLOCATOR_JEMALLOC "jemalloc"
#define ALLOCATOR_MIMALLOC "mimalloc"
#define ALLOCATOR_TCMALLOC "tcmalloc"
#define ALLOCATOR_SANITIZER "sanitizer"
