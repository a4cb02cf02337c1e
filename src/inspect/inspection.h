/// What the inspections of a process and of a core have in common: the walk, and the accounts that its blocks
/// are entered in.
#pragma once

#include "account/address_space.h"
#include "graph/scan.h"
#include "inspect/heap/heap_walk.h"
#include "inspect/inspect.h"
#include "inspect/modules.h"
#include "stop/thread.h"

struct inspected_thread {
	int32_t tid;
	char name[16];
	struct thread_registers registers;
};

struct inspection {
	const struct inspect_options *options;
	struct accounts *accounts;
	struct process_account process;
	struct address_space *space;

	// The caller sets these before inspection_walk().
	struct memory_source *source;
	const struct proc_areas *areas;
	ARRAY(struct inspected_thread) threads;
	uint64_t memory_bytes; ///< Roughly how much there is to read.
	bool is_cut_off, is_aarch64;

	struct found_modules modules;
	struct heap_walk walk; ///< Its blocks move to the index of `scan`.
	struct scan scan;
	struct module_cache *cache;
};

/// The profile's first process is to be filled in by the caller.
struct inspection *inspection_new(const struct inspect_options *options, enum inspected kind);
void inspection_free(struct inspection *inspection);
DEFINE_DROP(inspection)

/// These two need the process to stand still. `modules` must have been found.
void inspection_walk(struct inspection *inspection);
/// `outside_bytes` is the anonymous memory that lies in no heap.
void inspection_read_pointers(struct inspection *inspection, uint64_t outside_bytes);
/// Enters the blocks in the accounts, and the walk's faults in the notes.
MUST_USE struct error *inspection_conclude(struct inspection *inspection);
/// The last step, which also works out the types and holders. The caller owns the result.
struct profile *inspection_build_profile(struct inspection *inspection);
