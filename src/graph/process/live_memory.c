/// Reads a process's memory through /proc, and finds its written pages in the page map.
#include "graph/process/live_memory.h"

#include "base/memory.h"
#include "base/pagemap.h"
#include "graph/process/roots.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/uio.h>

enum {
	PAGEMAP_ENTRIES = 4096,
	/// How much shared memory is read beyond what is in the process's page tables.
	MAX_ABSENT_BYTES = 64 << 20,
	ABSENT_STEP_BYTES = 256 << 10,
	/// Reading absent pages through the process makes them resident, so only small areas are read that
	/// way.
	MAX_FAULTED_AREA_BYTES = 1 << 20,
};

struct live_memory {
	struct memory_source source;
	int32_t pid;
	int memory_fd, pagemap_fd;
	bool has_swapped;
	bool may_copy;
	uint64_t absent_bytes; ///< Read so far; see MAX_ABSENT_BYTES.
	/// While a visitor is shown absent pages of a shared area: that area's file, which stands in for the
	/// process, and the address of its first byte. Otherwise -1.
	int file_fd;
	uint64_t file_bias;
};

struct listing {
	struct live_memory *memory;
	const struct proc_area *area;
	int area_fd; ///< The file behind a shared area, if it may be opened; otherwise -1.
	written_pages_visitor *visit;
	void *context;
};

static ssize_t read_memory(struct memory_source *source, uint64_t address, void *out, size_t size)
{
	const struct live_memory *memory = (struct live_memory *)source;
	// This copies once where /proc copies twice, but needs more rights, and fails at a page without any.
	if (memory->file_fd < 0 && memory->may_copy &&
	    process_vm_readv(memory->pid, &(struct iovec){ out, size }, 1,
			     &(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size)
		return (ssize_t)size;
	if (memory->file_fd < 0)
		return pread(memory->memory_fd, out, size, (off_t)address);
	ssize_t got = pread(memory->file_fd, out, size, (off_t)(address - memory->file_bias));
	return got ? got : -1;
}

/// Only a page that the program has written can point to a block, be it in RAM or in swap.
static bool may_hold_pointers(const struct proc_area *area, uint64_t entry)
{
	bool is_present = entry >> 63, is_swapped = entry >> 62 & 1, is_of_file = entry >> 61 & 1,
	     is_guard = entry >> 58 & 1;
	return (is_present || is_swapped) && !is_guard && (area->shared || !is_of_file);
}

/// Shared pages keep their contents when they leave the page tables, as after MADV_DONTNEED or a fork.
static bool visit_absent(const struct listing *listing, uint64_t start, uint64_t end)
{
	struct live_memory *memory = listing->memory;
	const struct proc_area *area = listing->area;
	if (listing->area_fd < 0 && area->end - area->start > MAX_FAULTED_AREA_BYTES) {
		memory->source.unread_places |= UNREAD_SHARED;
		return true;
	}
	const uint64_t bias = area->start - area->offset;
	bool goes_on = true;
	for (uint64_t data_end = end; goes_on && start < end; start = data_end) {
		if (listing->area_fd >= 0) {
			off_t data = lseek(listing->area_fd, (off_t)(start - bias), SEEK_DATA);
			if (data < 0 || (start = ((uint64_t)data + bias) & -(uint64_t)getpagesize()) >= end)
				break;
			// The search for a hole is left out, since it may run through all of a large file
			// each time.
			data_end = LESSER(end, start + ABSENT_STEP_BYTES);
		}
		if ((memory->absent_bytes += data_end - start) > MAX_ABSENT_BYTES) {
			memory->source.unread_places |= UNREAD_SHARED;
			break;
		}
		memory->file_fd = listing->area_fd;
		memory->file_bias = bias;
		goes_on = listing->visit(listing->context, start, data_end);
		memory->file_fd = -1;
	}
	return goes_on;
}

static bool visit_pages(const struct listing *listing, uint64_t start, uint64_t end, bool are_present)
{
	if (start == end)
		return true;
	return are_present ? listing->visit(listing->context, start, end)
			   : !listing->area->shared || visit_absent(listing, start, end);
}

/// Only a privileged user may.
static int open_mapped_file(int32_t pid, const struct proc_area *area)
{
	SCOPED(memory)
	char *path = string_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, area->start, area->end);
	struct stat file;
	return stat(path, &file) == 0 && S_ISREG(file.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
							       : -1;
}

/// Without a page map, every page that could have been written is visited.
static void visit_unmapped(const struct listing *listing, uint64_t start)
{
	const struct proc_area *area = listing->area;
	if (area->writable || (area->readable && !area->executable))
		listing->visit(listing->context, start, area->end);
}

static void each_written(struct memory_source *source, const struct proc_area *area,
			 written_pages_visitor *visit, void *context)
{
	struct live_memory *memory = (struct live_memory *)source;
	// Opening another kind of file could break a lease that the program has on it.
	SCOPED(fd) int file = area_is_shared_memory(area) ? open_mapped_file(memory->pid, area) : -1;
	const struct listing listing = { memory, area, file, visit, context };
	const uint64_t page_bytes = (uint64_t)getpagesize();
	uint64_t entries[PAGEMAP_ENTRIES], at = area->start, run_start = at, seen_bytes = 0;
	bool are_present = false;
	while (at < area->end) {
		// A reservation can span terabytes. Where the kernel cannot pass over them, it is at least
		// known when the last resident page has been met.
		if (!are_present && area->end - at > PAGEMAP_ENTRIES * page_bytes)
			at = !pagemap_skips_holes() && memory->pagemap_fd >= 0 && !memory->has_swapped &&
					     seen_bytes >= area->resident_bytes
				     ? area->end
				     : pagemap_first_used(memory->pagemap_fd, at, area->end);
		size_t wanted = LESSER((area->end - at) / page_bytes, LENGTH(entries));
		ssize_t got = pread(memory->pagemap_fd, entries, wanted * sizeof *entries,
				    (off_t)(at / page_bytes * sizeof *entries));
		if (wanted && got <= 0) {
			if (visit_pages(&listing, run_start, at, are_present))
				visit_unmapped(&listing, at);
			return;
		}
		for (size_t i = 0; wanted && i < (size_t)got / sizeof *entries; i++, at += page_bytes) {
			// The zero page is present, but is neither exclusive nor counted as resident.
			seen_bytes += (entries[i] >> 63 & entries[i] >> 56 & 1) * page_bytes;
			if (may_hold_pointers(area, entries[i]) == are_present)
				continue;
			if (!visit_pages(&listing, run_start, at, are_present))
				return;
			run_start = at;
			are_present = !are_present;
		}
	}
	visit_pages(&listing, run_start, at, are_present);
}

struct live_memory *live_memory_new(int32_t pid, int memory_fd)
{
	SCOPED(memory) char *path = string_format("/proc/%d/mem", pid);
	if (memory_fd < 0 && (memory_fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return NULL;
	struct proc_usage usage;
	struct live_memory *memory = NEW(struct live_memory);
	*memory = (struct live_memory){ { read_memory, each_written },
					pid,
					memory_fd,
					pagemap_open(pid),
					!proc_read_usage(pid, &usage) || usage.swap_bytes,
					.file_fd = -1 };
	return memory;
}

void live_memory_free(struct live_memory *memory)
{
	if (!memory)
		return;
	drop_fd(&memory->memory_fd);
	drop_fd(&memory->pagemap_fd);
	free(memory);
}

void live_memory_use_pid(struct live_memory *memory)
{
	memory->may_copy = true;
}

struct memory_source *live_memory_source(struct live_memory *memory)
{
	return &memory->source;
}
