/// Reads the state of every page of a process from /proc.
#include "measure/page_states.h"

#include "base/memory.h"
#include "base/pagemap.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

enum {
	PAGES_PER_READ = 256,
};

struct scan {
	int32_t pid;
	int fd;
	uint64_t page_bytes;
	bool has_swap;
	char *contents;
	struct page_states *states;
	uint32_t area;
};

static void add_span(const struct scan *scan, uint64_t start, uint64_t bytes, enum page_state state)
{
	struct page_states *states = scan->states;
	uint64_t offset = start - states->areas.items[scan->area].start;
	struct page_span *last = states->spans.count ? &states->spans.items[states->spans.count - 1] : NULL;
	if (last && last->area == scan->area && last->state == state && last->offset + last->bytes == offset)
		last->bytes += bytes;
	else
		array_add(&states->spans, { scan->area, offset, bytes, (uint8_t)state });
}

/// They are resident and private, so reading them changes nothing. What cannot be read counts as written.
static void add_private(const struct scan *scan, uint64_t start, uint64_t end)
{
	while (start < end) {
		size_t bytes = LESSER(end - start, PAGES_PER_READ * scan->page_bytes);
		ssize_t got = process_vm_readv(scan->pid, &(struct iovec){ scan->contents, bytes }, 1,
					       &(struct iovec){ (void *)start, bytes }, 1, 0);
		scan->states->are_contents_denied |= got < 0 && errno != EFAULT && errno != ESRCH;
		for (size_t at = 0; at < bytes; at += scan->page_bytes) {
			const char *page = scan->contents + at;
			bool is_zero = (ssize_t)(at + scan->page_bytes) <= got && !*page &&
				       memcmp(page, page + 1, scan->page_bytes - 1) == 0;
			add_span(scan, start + at, scan->page_bytes,
				 is_zero ? PAGE_STATE_ZEROED : PAGE_STATE_WRITTEN);
		}
		start += bytes;
	}
}

static void add_swapped(const struct scan *scan, uint64_t start, uint64_t end)
{
	uint64_t entries[PAGES_PER_READ];
	while (scan->has_swap && start < end) {
		size_t wanted = LESSER((end - start) / scan->page_bytes, LENGTH(entries));
		ssize_t got = pread(scan->fd, entries, wanted * sizeof *entries,
				    (off_t)(start / scan->page_bytes * sizeof *entries));
		if (got <= 0)
			return;
		for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, start += scan->page_bytes)
			if (pagemap_entry_is_swapped(entries[i]))
				add_span(scan, start, scan->page_bytes, PAGE_STATE_SWAPPED);
	}
}

static void add_area(struct scan *scan, const struct proc_area *area)
{
	SCOPED(array) struct page_runs runs = { 0 };
	pagemap_scan(scan->fd, PAGEMAP_WITH_SHARING, area->start, area->end, &runs);
	uint64_t end = area->start;
	ARRAY_EACH(run, &runs) {
		add_swapped(scan, end, run->start);
		if (run->kind == PAGE_PRIVATE)
			add_private(scan, run->start, run->end);
		else
			add_span(scan, run->start, run->end - run->start,
				 run->kind == PAGE_FILE ? PAGE_STATE_FILE : PAGE_STATE_FORKED);
		end = run->end;
	}
	if (area->readable)
		add_swapped(scan, end, area->end);
}

/// The agent's private memory is write-only.
static bool is_ours(const struct proc_area *area)
{
	const char *file = strrchr(area->name, '/');
	return (area->writable && !area->readable) || (file && (strncmp(file, "/libheaptally.so", 16) == 0 ||
								strncmp(file, "/memfd:heaptally", 16) == 0));
}

bool page_states_read(int32_t pid, struct page_states *out)
{
	*out = (struct page_states){ 0 };
	SCOPED(fd) int fd = pagemap_open(pid);
	struct proc_usage usage;
	if (fd < 0 || !proc_read_usage(pid, &usage) || !proc_read_areas(pid, &out->areas))
		return false;
	struct scan scan = { pid, fd, (uint64_t)getpagesize(), usage.swap_bytes != 0, .states = out };
	SCOPED(memory) char *contents = scan.contents = memory_new(PAGES_PER_READ, scan.page_bytes);
	uint64_t end_of_ours = 0;
	ARRAY_EACH(area, &out->areas) {
		// The agent's zeroed variables follow its file, without a name.
		if (is_ours(area) || (!*area->name && area->start == end_of_ours)) {
			end_of_ours = strstr(area->name, "/libheaptally.so") ? area->end : 0;
			continue;
		}
		out->areas.items[scan.area] = *area;
		add_area(&scan, area);
		scan.area++;
	}
	out->areas.count = scan.area;
	return true;
}

void drop_page_states(struct page_states *states)
{
	drop_proc_areas(&states->areas);
	array_free(&states->spans);
}
