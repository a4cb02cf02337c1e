/// Reads from /proc/PID/pagemap which pages of a process are in RAM.
#include "base/pagemap.h"

#include "base/macros.h"
#include "base/proc.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

// The kernel's interface, which Debian 12's headers do not have yet.
struct scan_region {
	uint64_t start, end, categories;
};

struct scan_request {
	uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
	uint64_t inverted, required, any_of, returned;
};

#define SCAN_PAGES _IOWR('f', 16, struct scan_request)

enum {
	CATEGORY_FILE = 1 << 2,
	CATEGORY_PRESENT = 1 << 3,
	CATEGORY_SWAPPED = 1 << 4,
	CATEGORY_ZERO = 1 << 5,

	ENTRY_EXCLUSIVE_BIT = 56,
	ENTRY_GUARD_BIT = 58,
	ENTRY_FILE_BIT = 61,
	ENTRY_SWAPPED_BIT = 62,
	ENTRY_PRESENT_BIT = 63,

	REGIONS_PER_CALL = 512,
	ENTRIES_PER_CALL = 4096,
};

int pagemap_open(int32_t pid)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/pagemap", proc_living_thread(pid));
	return open(path, O_RDONLY | O_CLOEXEC);
}

bool pagemap_exists(void)
{
	static _Atomic int answer; // 0 until it is known.
	if (!answer)
		answer = access("/proc/self/pagemap", F_OK) < 0 ? -1 : 1;
	return answer > 0;
}

bool pagemap_entry_is_swapped(uint64_t entry)
{
	// A page under MADV_GUARD_INSTALL is marked as swapped too.
	return entry >> ENTRY_SWAPPED_BIT & 1 && !(entry >> ENTRY_GUARD_BIT & 1);
}

bool pagemap_skips_holes(void)
{
	static _Atomic int answer; // 0 until it is known.
	if (!answer) {
		SCOPED(fd) int fd = pagemap_open(getpid());
		answer = ioctl(fd, SCAN_PAGES,
			       &(struct scan_request){ .size = sizeof(struct scan_request) }) < 0
				 ? -1
				 : 1;
	}
	return answer > 0;
}

uint64_t pagemap_first_used(int fd, uint64_t start, uint64_t end)
{
	struct scan_region region = { .start = end };
	struct scan_request request = { .size = sizeof request,
					.start = start,
					.end = end,
					.regions = (uintptr_t)&region,
					.region_count = 1,
					.max_pages = 1,
					.any_of = CATEGORY_PRESENT | CATEGORY_SWAPPED,
					.returned = CATEGORY_PRESENT };
	return ioctl(fd, SCAN_PAGES, &request) < 0 ? start : region.start;
}

static void add_run(struct page_runs *runs, struct page_run run)
{
	struct page_run *last = runs->count ? &runs->items[runs->count - 1] : NULL;
	if (last && last->end == run.start && last->kind == run.kind)
		last->end = run.end;
	else
		array_add(runs, run);
}

/// Reads one entry for each page, for kernels without PAGEMAP_SCAN. An anonymous page that is not exclusive
/// is forked or is the zero page; a caller that expects no sharing takes it for the latter.
static bool read_entries(int fd, enum pagemap_method method, uint64_t start, uint64_t end,
			 struct page_runs *runs)
{
	const uint64_t page_bytes = (uint64_t)getpagesize();
	uint64_t entries[ENTRIES_PER_CALL];
	while (start < end) {
		size_t wanted = LESSER((end - start) / page_bytes, LENGTH(entries));
		ssize_t got = pread(fd, entries, wanted * sizeof *entries,
				    (off_t)(start / page_bytes * sizeof *entries));
		if (got <= 0)
			return false;
		for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, start += page_bytes) {
			if (!(entries[i] >> ENTRY_PRESENT_BIT))
				continue;
			enum page_kind kind = entries[i] >> ENTRY_FILE_BIT & 1        ? PAGE_FILE
					      : entries[i] >> ENTRY_EXCLUSIVE_BIT & 1 ? PAGE_PRIVATE
										      : PAGE_FORKED;
			if (kind != PAGE_FORKED || method == PAGEMAP_WITH_SHARING)
				add_run(runs, (struct page_run){ start, start + page_bytes, kind });
		}
	}
	return true;
}

bool pagemap_scan(int fd, enum pagemap_method method, uint64_t start, uint64_t end, struct page_runs *runs)
{
	while (start < end) {
		struct scan_region regions[REGIONS_PER_CALL];
		struct scan_request request = { .size = sizeof request,
						.start = start,
						.end = end,
						.regions = (uintptr_t)regions,
						.region_count = LENGTH(regions),
						.inverted = CATEGORY_ZERO,
						.required = CATEGORY_PRESENT | CATEGORY_ZERO,
						.returned = method == PAGEMAP_ANONYMOUS ? CATEGORY_PRESENT
											: CATEGORY_FILE };
		int count = ioctl(fd, SCAN_PAGES, &request);
		if (count < 0 || request.walk_end <= start)
			return read_entries(fd, method, start, end, runs);
		for (const struct scan_region *region = regions; region < regions + count; region++) {
			struct page_run run = { region->start, region->end,
						region->categories & CATEGORY_FILE ? PAGE_FILE
										   : PAGE_PRIVATE };
			if (run.kind == PAGE_FILE || method != PAGEMAP_WITH_SHARING)
				add_run(runs, run);
			else if (!read_entries(fd, method, run.start, run.end, runs))
				return false;
		}
		start = count ? GREATER(request.walk_end, regions[count - 1].end) : request.walk_end;
	}
	return true;
}
