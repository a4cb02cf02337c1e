/// The records that an agent writes to its ring buffer for the collector. Each is whole 64-bit words, and
/// the low byte of the first is its type.
#pragma once

#include "wire/runtimes.h"

#include <stdint.h>

enum record_type {
	RECORD_INVALID,

	// Short records keep their argument in the upper 56 bits.
	RECORD_ALLOC, ///< An address, and a second word: the size << 16 | the slot of its RECORD_SITE.
	RECORD_FREE, ///< An address.
	RECORD_STAMP, ///< When the following records happened.
	RECORD_RESIZING, ///< An address that `realloc` is about to release. One of the next two follows.
	RECORD_RESIZED, ///< As RECORD_ALLOC.
	RECORD_NOT_RESIZED, ///< 0 if the call failed; 1 if it gave a block that is not recorded.
	RECORD_LATEST, ///< The address of a sample since which its thread has allocated nothing, seen or not.
	RECORD_WRAP, ///< Reading goes on at the ring's start.
	RECORD_MOVE, ///< Reading goes on in the ring of this index.

	// Long records keep the size of their body there, in bytes. The body is padded to whole words.
	RECORD_FIRST_LONG,
	RECORD_SITE = RECORD_FIRST_LONG,
	RECORD_THREAD,
	RECORD_THREAD_NAME,
	RECORD_START,
	RECORD_COMMAND, ///< The arguments, each ended by a NUL.
	RECORD_MODULE,
	RECORD_UNLOAD,
	RECORD_FORK,
	RECORD_EXEC,
	RECORD_EXEC_FAILED,
	RECORD_EXIT,
	RECORD_REAPED,
	RECORD_BLIND_SPOT,
	RECORD_SYNC,
	RECORD_ACCESS, ///< See access.h.
	RECORD_SCAN, ///< See scan.h.
	RECORD_MOMENT,
	RECORD_CONTEXT,
	RECORD_RESOURCE_TYPE, ///< This and the next six are in resource_records.h.
	RECORD_RESOURCE_SITE,
	RECORD_CREATED,
	RECORD_RELEASED,
	RECORD_ATTEMPT,
	RECORD_RESOURCE_UPDATE,
	RECORD_EXTENT,
	RECORD_POOL_RESET, ///< A `released_record` for the heap, without a key.
	RECORD_SCRIPT_FRAME, ///< This and the next five are in runtimes.h.
	RECORD_POOL,
	RECORD_COLLECTING,
	RECORD_COLLECTED,
	RECORD_JIT_CODE,
	RECORD_PERF_MAP,
	RECORD_MAPPING, ///< A mapping_change.
	RECORD_ALLOCATOR, ///< An allocator_record.
	RECORD_DEEP_STACK, ///< This and the next two are in layout_records.h.
	RECORD_STACK_USE,
	RECORD_GLOBALS,
	RECORD_TYPE_COUNT,
};

enum {
	RECORD_MAX_BODY_BYTES = 8 << 10,
	SITE_SLOT_COUNT = 4096,
	SITE_RECORD_MAX_FRAMES = 512,
	/// The slot of a RECORD_SITE that only carries frames for the next one.
	SITE_SLOT_NONE = 0xffff,
	FRAME_WORD_TRUNCATED = 1,
	NAME_MAX_BYTES = 255, ///< Of a mark or a context.
	CONTEXT_PATH_MAX_BYTES = 1024,
};

static inline uint64_t record_word(enum record_type type, uint64_t argument)
{
	return argument << 8 | type;
}

/// The function that the program called.
// clang-format off
#define ENTRY_POINTS(X) \
	X(MALLOC, "malloc") X(CALLOC, "calloc") X(REALLOC, "realloc") X(REALLOCARRAY, "reallocarray") \
	X(POSIX_MEMALIGN, "posix_memalign") X(ALIGNED_ALLOC, "aligned_alloc") X(MEMALIGN, "memalign") \
	X(VALLOC, "valloc") X(PVALLOC, "pvalloc") X(NEW, "operator new") X(NEW_ARRAY, "operator new[]") \
	X(MALLOCX, "mallocx") X(RALLOCX, "rallocx") X(XALLOCX, "xallocx") \
	X(TCMALLOC, "tc_malloc") X(MIMALLOC, "mi_malloc") X(POOL, "heaptally_pool_alloc") \
	X(PYTHON_RAW, "PyMem_RawMalloc") X(PYTHON_MEM, "PyMem_Malloc") X(PYTHON_OBJECT, "PyObject_Malloc") \
	X(R_VECTOR, "Rf_allocVector") X(R_NODE, "Rf_cons") X(JULIA_OBJECT, "jl_gc_alloc")
// clang-format on

enum entry_point {
#define X(name, text) ENTRY_##name,
	ENTRY_POINTS(X)
#undef X
	ENTRY_COUNT
};

/// Gives one of the thread's slots a new meaning. Its stack is the outermost `kept_depth` frames of
/// the previous one, then `frames`, each one more than an address in the calling instruction.
struct site_record {
	uint16_t slot;
	uint16_t kept_depth;
	uint16_t entry;
	uint16_t resource;
	uint64_t frames[];
};

/// First in a ring, and again whenever a new thread takes it over.
struct thread_record {
	uint64_t handle; ///< Its pthread_t.
	int32_t tid;
	char name[20];
};

/// Says that a thread, perhaps another, has a new name.
struct thread_name_record {
	uint64_t handle;
	char name[16];
};

/// First for an image.
struct start_record {
	int32_t parent_pid; ///< As the collector sees it; 0 if unknown.
	uint32_t parent_image; ///< 0 after an exec.
	uint32_t fork_number; ///< Of the parent's RECORD_FORK; 0 if it wrote none.
	uint32_t rank_plus_1; ///< 0 after a fork, and for a process that is no recorded rank.
	uint32_t rank_count; ///< Of its job; 0 if unknown.
	char executable[];
};

struct module_record {
	uint64_t start, end, bias;
	uint64_t first_mapping_end;
	uint64_t file_bytes, modified_ns; ///< Only without a build id.
	uint8_t build_id[32];
	uint8_t build_id_bytes;
	uint8_t is_program, is_agent;
	char path[];
};

struct unload_record {
	uint64_t start;
};

/// Before a fork, which may still fail.
struct fork_record {
	uint32_t number;
};

/// Before an exec, or after a spawn.
struct exec_record {
	int32_t child_pid; ///< 0 if this image is the one that will end; -1 for a child whose id is unknown.
	uint32_t preload_status; ///< An `enum preload_status`.
	char path[];
};

/// RECORD_EXEC_FAILED: takes back the last RECORD_EXEC.
struct exec_failed_record {
	int32_t child_pid;
};

struct exit_record {
	int32_t status;
};

/// A child's end, as its parent learned it.
struct reaped_record {
	int32_t pid;
	int32_t status; ///< As a shell gives it.
};

enum blind_spot {
	BLIND_OWN_MALLOC, ///< The program's own `malloc` comes before ours.
	BLIND_NO_TABLES, ///< Code at `address` has no unwind tables.
	BLIND_NAMESPACE, ///< `dlmopen` made another heap.
	BLIND_DEEP_BINDING, ///< A deeply bound library could not be led to our hooks.
	BLIND_SANITIZER, ///< A sanitizer's `operator new` is left alone.
	BLIND_JUMP, ///< A signal handler jumped out of a hook.
	BLIND_MODULE_LIMIT,
	BLIND_TRACKER, ///< A tracker's library could not be loaded.
	BLIND_UNPATCHED, ///< The file at `address` could not be examined, or its code could not be changed.
// clang-format off
#define X(NAME, ...) BLIND_##NAME,
	RUNTIMES(X) // The runtime is of no version that the agent can read.
#undef X
	// clang-format on
	BLIND_R_COLLECTIONS,
	BLIND_JULIA_INNER, ///< The allocator that Julia's runtime calls for itself could not be hooked.
	BLIND_RUNTIME_OFF, ///< The library at `address` has object pools, and its runtime is switched off.
	BLIND_LEFT_OUT, ///< The user's filters exclude this process.
	BLIND_SANDBOX, ///< A seccomp filter forbids some of the agent's system calls.
	BLIND_NO_CLOCK, ///< The process has forbidden itself the clock, and is recorded no further.
	BLIND_LATE_MALLOC, ///< The library at `address` was opened later, and defines `malloc`.
	BLIND_REBOUND, ///< Imports of `malloc` have been pointed at `address`.
	BLIND_WRITE_ONLY, ///< The program has mappings that look like the agent's.
	BLIND_PYTHON_JIT, ///< CPython's JIT has compiled a function that is on a stack.
	BLIND_SHORT_STACKS, ///< Small blocks have begun to get stacks with fewer frames.
	BLIND_SPOT_COUNT,
};

struct blind_spot_record {
	uint64_t address;
	uint32_t kind;
};

enum moment_reason {
	MOMENT_REASON_MARK,
	MOMENT_REASON_SNAPSHOT,
	MOMENT_REASON_SIGNAL,
	MOMENT_REASON_RESUMED,
	MOMENT_REASON_PAUSED,
};

struct moment_record {
	uint8_t reason;
	char name[];
};

/// All the contexts that the thread, or its process, is now inside. Later sites belong to them.
struct context_record {
	uint8_t whole_process;
	uint8_t is_cut; ///< There are more, for which there was no room.
	char names[]; ///< Outermost first, each ended by a NUL.
};

enum sync_reason {
	SYNC_AWAIT_PROFILE, ///< The process that started its own collector is about to end.
	SYNC_SNAPSHOT, ///< The program has just taken one.
	SYNC_PAGEMAP_AT_EXIT, ///< The process is about to end, and its globals and pages can be examined.
	SYNC_PAGEMAP_AT_SNAPSHOT, ///< Waits until the pages have been examined for a snapshot.
	// Before these, resident memory is measured. The ring's `sync_amount` is bytes, or the image's age.
	SYNC_LARGE_FREE,
	SYNC_MANY_FREES,
	SYNC_ENDING,
	SYNC_REPLACING, ///< An exec.
	SYNC_TEARDOWN, ///< The thread has begun to free far more blocks than it allocates.
};

/// The thread waits until the collector stores `ticket` in the ring's `answered`.
struct sync_record {
	uint32_t ticket;
	uint32_t reason;
};
