#include "collect/traced/picture.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/proc.h"

#include <string.h>

/// Resident bytes of a file, by their offsets in it.
struct file_run {
	uint64_t device, inode, start, end;
	uint32_t space;
	bool is_shared_memory;
};

struct file_runs {
	struct file_run *items;
	size_t count, capacity;
};

static uint64_t anonymous_share(int32_t tid, bool is_alone, bool *unreadable)
{
	char text[2048];
	struct proc_usage usage;
	if (file_peek(text, sizeof text, "/proc/%d/smaps_rollup", tid))
		return proc_field(text, is_alone ? "Anonymous:" : "Pss_Anon:");
	if (!proc_read_usage(tid, &usage))
		return 0;
	*unreadable = true;
	return usage.anonymous_bytes;
}

uint64_t picture_anonymous_bytes(const struct traced_space *spaces, size_t count)
{
	uint64_t bytes = 0;
	bool unreadable;
	for (size_t i = 0; i < count; i++)
		bytes += anonymous_share(spaces[i].tid, false, &unreadable);
	return bytes;
}

static bool is_shared_memory(const struct proc_area *area)
{
	static const char *const prefixes[] = { "/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "[anon_shmem" };
	for (size_t i = 0; i < LENGTH(prefixes); i++)
		if (strncmp(area->name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

/// What an area's anonymous pages are. A binary's zeroed variables follow its file, without a name.
static enum ledger_part part_of(const struct proc_areas *areas, const struct proc_area *area)
{
	const struct proc_area *code = area;
	if (strcmp(area->name, "[stack]") == 0)
		return LEDGER_STACKS;
	if (!*area->name && area > areas->items && area[-1].end == area->start && area[-1].writable &&
	    area[-1].inode)
		code--;
	for (uint64_t inode = code->inode; inode && code->inode == inode; code--) {
		if (code->executable)
			return LEDGER_GLOBALS;
		if (code == areas->items)
			break;
	}
	// libc puts a small guard below the stack of each thread.
	bool has_guard = !*area->name && area > areas->items && area[-1].end == area->start &&
			 !area[-1].readable && !area[-1].inode && area[-1].end - area[-1].start <= 64 << 10;
	return has_guard ? LEDGER_STACKS : LEDGER_MAPPINGS;
}

static void read_space(struct picture *picture, struct traced_space traced, bool is_alone,
		       struct file_runs *files)
{
	uint32_t index = (uint32_t)array_add(&picture->spaces, { traced.pid, .shares = { 1, 1, 1 } });
	struct space_picture *space = &picture->spaces.items[index];
	uint64_t anonymous = anonymous_share(traced.tid, is_alone, &picture->has_unreadable);
	uint64_t private_bytes = 0, forked_bytes = 0, forked[LEDGER_PART_COUNT] = { 0 };
	SCOPED(fd) int fd = pagemap_open(traced.tid);
	SCOPED(proc_areas) struct proc_areas areas = { 0 };
	struct proc_usage usage;
	if (fd >= 0)
		proc_read_areas(traced.tid, &areas);
	else if (proc_read_usage(traced.tid, &usage))
		picture->file_bytes += space->ledger.files = usage.file_bytes + usage.shmem_bytes;
	ARRAY_EACH(area, &areas) {
		SCOPED(array) struct page_runs runs = { 0 };
		pagemap_scan(fd, is_alone ? PAGEMAP_QUICK : PAGEMAP_WITH_SHARING, area->start, area->end,
			     &runs);
		enum ledger_part part = part_of(&areas, area);
		ARRAY_EACH(run, &runs) {
			uint64_t bytes = run->end - run->start,
				 offset = area->offset + run->start - area->start;
			array_add(&space->runs, *run);
			if (run->kind == PAGE_FILE)
				array_add(files, { area->device, area->inode, offset, offset + bytes, index,
						   is_shared_memory(area) });
			private_bytes += run->kind == PAGE_PRIVATE ? bytes : 0;
			space->ledger.parts[part] += run->kind == PAGE_PRIVATE ? bytes : 0;
			forked_bytes += run->kind == PAGE_FORKED ? bytes : 0;
			forked[part] += run->kind == PAGE_FORKED ? bytes : 0;
		}
	}

	// The kernel's sum is the measure. Threads that run on may have added pages since it was read.
	anonymous = GREATER(anonymous, private_bytes);
	uint64_t rest = anonymous - private_bytes;
	space->shares[PAGE_FORKED] =
		forked_bytes ? (double)LESSER(rest, forked_bytes) / (double)forked_bytes : 0;
	for (int part = 0; part < LEDGER_PART_COUNT; part++) {
		uint64_t share = LESSER((uint64_t)((double)forked[part] * space->shares[PAGE_FORKED]), rest);
		space->ledger.parts[part] += share;
		rest -= share;
	}
	space->ledger.unexplained = rest;
	picture->anonymous_bytes += anonymous;
}

static int compare_file_runs(const void *left, const void *right)
{
	const struct file_run *a = left, *b = right;
	return a->device != b->device ? COMPARE(a->device, b->device)
	       : a->inode != b->inode ? COMPARE(a->inode, b->inode)
				      : COMPARE(a->start, b->start);
}

/// Counts each page of a file once, and divides the file among the spaces by how much of it each has.
static void add_files(struct picture *picture, struct file_runs *runs)
{
	array_sort(runs, compare_file_runs);
	for (size_t first = 0, end; first < runs->count; first = end) {
		const struct file_run *file = &runs->items[first];
		uint64_t distinct = 0, total = 0, reached = 0;
		for (end = first; end < runs->count && runs->items[end].device == file->device &&
				  runs->items[end].inode == file->inode;
		     end++) {
			const struct file_run *run = &runs->items[end];
			total += run->end - run->start;
			distinct += run->end - LESSER(run->end, GREATER(run->start, reached));
			reached = GREATER(reached, run->end);
		}
		picture->file_bytes += distinct;
		for (const struct file_run *run = file; run < runs->items + end; run++) {
			uint64_t bytes = run->end - run->start,
				 share = (uint64_t)((__uint128_t)bytes * distinct / GREATER(total, 1));
			picture->spaces.items[run->space]
				.ledger.parts[run->is_shared_memory ? LEDGER_SHARED : LEDGER_FILES] += share;
			distinct -= share;
			total -= bytes;
		}
	}
}

struct picture *picture_take(const struct traced_space *spaces, size_t count, bool is_alone)
{
	struct picture *picture = NEW(struct picture);
	SCOPED(array) struct file_runs files = { 0 };
	for (size_t i = 0; i < count; i++)
		read_space(picture, spaces[i], is_alone, &files);
	add_files(picture, &files);
	ARRAY_EACH(space, &picture->spaces) {
		uint64_t mapped = 0;
		ARRAY_EACH(run, &space->runs)
			mapped += run->kind == PAGE_FILE ? run->end - run->start : 0;
		space->shares[PAGE_FILE] =
			(double)(space->ledger.files + space->ledger.shared) / (double)GREATER(mapped, 1);
	}
	return picture;
}

void picture_free(struct picture *picture)
{
	if (!picture)
		return;
	ARRAY_EACH(space, &picture->spaces)
		array_free(&space->runs);
	array_free(&picture->spaces);
	free(picture);
}

uint64_t picture_resident_bytes(const struct space_picture *space, uint64_t start, uint64_t end)
{
	size_t low = 0, high = space->runs.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (space->runs.items[middle].end <= start)
			low = middle + 1;
		else
			high = middle;
	}
	double bytes = 0;
	for (; low < space->runs.count && space->runs.items[low].start < end; low++) {
		const struct page_run *run = &space->runs.items[low];
		bytes += (double)(LESSER(run->end, end) - GREATER(run->start, start)) *
			 space->shares[run->kind];
	}
	return (uint64_t)bytes;
}
