/// Finds the files in RAM that a job has filled: tmpfs files, memfds and shared memory. Their pages count
/// against a memory limit even when no process has them mapped in, and are then in nobody's RSS.
///
/// No file is ever opened, so no lock is dropped and no deleted file is kept alive. For one worker thread.
#pragma once

#include "base/map.h"
#include "measure/rss_sample.h"
#include "profile/footprint.h"

struct found_file {
	uint64_t device, inode; ///< As in `struct proc_area`.
	enum ram_file_kind kind;
	char *name;
	int32_t pid; ///< The first process that was seen with it.
	uint64_t address; ///< Where that process has it mapped, or 0.
	uint64_t bytes; ///< What it has gained during the run.
	uint64_t unmapped_bytes; ///< The part of that which no process has mapped in.
};

/// Tells files apart. The inode of a System V segment is its id, which a memfd's number may equal.
static inline uint64_t found_file_key(const struct found_file *file)
{
	return hash_mix(file->kind == RAM_FILE_SYSV ? 0 : file->device + 1) ^ file->inode;
}

struct found_files {
	struct found_file *items;
	size_t count, capacity;
};

void drop_found_files(struct found_files *files);

struct ram_file_reading {
	uint64_t resident_bytes; ///< The sample's total, made more exact where shared memory was searched.
	uint64_t unmapped_bytes; ///< Of all files. Between two searches it is a lower bound.
	/// The machine's shared memory has grown by this much more than is accounted for, and the job may
	/// have caused that: in files that were opened and closed between two searches, or whose size is
	/// hidden.
	uint64_t untraced_bytes;
	bool found_hidden_pages; ///< The search saw pages that it could not have counted later.
	bool has_files; ///< There was a search, and `files` has the largest.
	struct found_files files;
};

struct ram_files;

/// Files from before `started_unix_ns` count only by what they gain.
struct ram_files *ram_files_new(uint64_t started_unix_ns);
void ram_files_free(struct ram_files *files);

/// Call it after every sample. It searches when the figures may have changed, within a share of the time.
void ram_files_read(struct ram_files *files, const struct rss_sample *sample, struct ram_file_reading *out);
