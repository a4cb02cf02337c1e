/// Reads a process's mappings and resident pages, and leaves out heaptally's own.
#include "measure/resident_pages.h"

#include "base/macros.h"
#include "base/units.h"
#include "measure/thread_stacks.h"

#include <string.h>

/// Where the kernel cannot skip untouched memory, larger mappings are not searched.
#define MAX_SLOW_AREA_BYTES (256 * GIB)
/// In a smaller piece of a file, the unwind tables come in with the pages around them anyway.
#define MIN_TABLES_AREA_BYTES (128 * KIB)

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

bool resident_pages_is_shared_memory(const struct proc_area *area)
{
	static const char *const starts[] = { "/dev/zero", "/dev/shm/", "/SYSV", "/memfd:", "[anon_shmem" };
	for (size_t i = 0; i < LENGTH(starts); i++)
		if (starts_with(area->name, starts[i]))
			return true;
	return false;
}

static bool is_ring(const struct proc_area *area)
{
	return starts_with(area->name, "/memfd:heaptally:");
}

static bool is_worth_searching(const struct proc_area *area)
{
	if (is_ring(area) || starts_with(area->name, "[vvar") || starts_with(area->name, "[vsyscall"))
		return false;
	return pagemap_skips_holes() ||
	       ((area->readable || area->writable) && area->end - area->start <= MAX_SLOW_AREA_BYTES);
}

struct search {
	struct resident_pages *pages;
	const struct agent_memory *agent;
	int fd;
	enum pagemap_method method;
	bool trusts_areas; ///< Every page in an anonymous area is taken for anonymous, which is faster.
	struct page_runs found;
	uint64_t own_forked_bytes;
};

static void search_own(struct search *search, uint64_t start, uint64_t end)
{
	search->found.count = 0;
	pagemap_scan(search->fd, search->method, start, end, &search->found);
	ARRAY_EACH(run, &search->found) {
		struct own_bytes *own = &search->pages->own;
		*(run->kind == PAGE_FILE ? &own->file : &own->anonymous) += run->end - run->start;
		search->own_forked_bytes += run->kind == PAGE_FORKED ? run->end - run->start : 0;
	}
}

static void search_program(struct search *search, const struct proc_area *area, uint64_t start, uint64_t end)
{
	struct resident_pages *pages = search->pages;
	bool is_plain = !area->inode && !area->executable;
	bool is_trusted = is_plain && search->trusts_areas && search->method == PAGEMAP_QUICK;
	search->found.count = 0;
	pagemap_scan(search->fd, is_trusted ? PAGEMAP_ANONYMOUS : search->method, start, end, &search->found);
	uint64_t *mapped = resident_pages_is_shared_memory(area) ? &pages->whole.shared : &pages->whole.files;
	ARRAY_EACH(run, &search->found) {
		if (is_plain && run->kind == PAGE_FILE) // Another mapping has taken the area's place.
			continue;
		array_add(run->kind == PAGE_FILE ? &pages->mapped : &pages->anonymous, *run);
		*(run->kind == PAGE_FILE     ? mapped
		  : run->kind == PAGE_FORKED ? &pages->forked_bytes
					     : &pages->private_bytes) += run->end - run->start;
	}
}

static bool may_hold_unwind_tables(const struct proc_areas *areas, const struct proc_area *area)
{
	if (!area->inode || area->writable || area->end - area->start < MIN_TABLES_AREA_BYTES)
		return false;
	return area->executable ||
	       (area > areas->items && area[-1].inode == area->inode && area[-1].executable) ||
	       (area + 1 < areas->items + areas->count && area[1].inode == area->inode && area[1].executable);
}

static bool is_of_agent(const struct proc_area *area)
{
	return area->inode && strstr(area->name, "/libheaptally.so");
}

/// The agent's file, its zeroed variables, which follow that, and its private memory.
static bool is_all_ours(const struct agent_memory *agent, const struct proc_areas *areas,
			const struct proc_area *area)
{
	bool is_agent_bss =
		!area->inode && area > areas->items && is_of_agent(area - 1) && area[-1].end == area->start;
	bool is_agent_map = agent->is_write_only_ours && !area->inode && area->writable && !area->readable;
	return is_of_agent(area) || is_agent_bss || is_agent_map;
}

/// For gVisor, which has no pagemap, and one counter for pages of every kind.
static uint64_t sum_own_areas(int32_t pid, const struct agent_memory *agent)
{
	SCOPED(proc_areas) struct proc_areas areas = { 0 };
	proc_read_areas_with_sizes(pid, &areas);
	uint64_t bytes = 0;
	ARRAY_EACH(area, &areas)
		bytes += is_ring(area) || is_all_ours(agent, &areas, area) ? area->resident_bytes : 0;
	return bytes;
}

/// The part of the area that is resident because of us. It may reach beyond.
static struct address_range own_part(struct search *search, const struct proc_area *area)
{
	const struct proc_areas *areas = &search->pages->areas;
	if (!search->agent)
		return (struct address_range){ 0 };
	if (is_all_ours(search->agent, areas, area))
		return (struct address_range){ area->start, area->end };
	return may_hold_unwind_tables(areas, area) ? unwind_tables_find(search->agent->tables, area)
						   : (struct address_range){ 0 };
}

static void search_area(struct search *search, const struct proc_area *area)
{
	struct address_range own = own_part(search, area);
	uint64_t own_start = LESSER(GREATER(own.start, area->start), area->end);
	uint64_t own_end = LESSER(GREATER(own.end, own_start), area->end);
	search_program(search, area, area->start, own_start);
	search_own(search, own_start, own_end);
	search_program(search, area, own_end, area->end);
}

/// False if shared memory seems to have been taken for anonymous. A new ring can be mapped where an anonymous
/// area was when the areas were listed.
static bool read_pages(int32_t pid, bool may_share, const struct agent_memory *agent, bool trusts_areas,
		       struct resident_pages *out)
{
	*out = (struct resident_pages){ .forked_share = 1 };
	struct proc_usage before, after;
	if (!proc_read_usage(pid, &before))
		return true;
	SCOPED(fd) int fd = pagemap_open(pid);
	struct search search = { out, agent, fd, may_share ? PAGEMAP_WITH_SHARING : PAGEMAP_QUICK,
				 trusts_areas };
	if (fd >= 0 && proc_read_areas(pid, &out->areas))
		ARRAY_EACH(area, &out->areas)
			if (is_worth_searching(area))
				search_area(&search, area);
	array_free(&search.found);
	thread_stacks_find(pid, fd, before.swap_bytes, &out->areas, &out->stacks);
	if (agent && !before.file_bytes && !pagemap_exists())
		out->own.anonymous = sum_own_areas(pid, agent);

	uint64_t seen = out->private_bytes + out->forked_bytes + out->own.anonymous;
	uint64_t forked = out->forked_bytes + search.own_forked_bytes;
	struct proc_shares shares;
	if (forked && proc_read_shares(pid, &shares)) {
		uint64_t share = shares.anonymous_bytes - LESSER(seen - forked, shares.anonymous_bytes);
		out->forked_share = LESSER((double)share / (double)forked, 1);
	}
	if (agent && agent->frees_lazily && proc_read_shares(pid, &shares))
		out->lazy_free_bytes = shares.lazy_free_bytes;
	if (!proc_read_usage(pid, &after))
		return true;
	uint64_t counted = LESSER(before.anonymous_bytes, after.anonymous_bytes);
	// The pages that were found are exact, and the counter may not be.
	if (counted > seen + (out->areas.count ? proc_usage_error_bytes() : 0))
		out->unseen_bytes = counted - seen;
	out->own.program_shmem = out->whole.shared;
	if (!out->areas.count)
		out->whole.files = out->share.files = after.file_bytes;
	return after.shmem_bytes <= before.shmem_bytes ||
	       seen <= GREATER(before.anonymous_bytes, after.anonymous_bytes);
}

void resident_pages_read(int32_t pid, bool may_share, const struct agent_memory *agent,
			 struct resident_pages *out)
{
	if (read_pages(pid, may_share, agent, true, out))
		return;
	drop_resident_pages(out);
	read_pages(pid, may_share, agent, false, out);
}

void drop_resident_pages(struct resident_pages *pages)
{
	drop_proc_areas(&pages->areas);
	array_free(&pages->stacks);
	array_free(&pages->anonymous);
	array_free(&pages->mapped);
	array_free(&pages->area_shares);
}

/// Where one process's run of resident pages starts or ends in a file.
struct edge {
	uint64_t device, inode, offset;
	double *share;
	int step;
};

static int compare_edges(const void *a, const void *b)
{
	const struct edge *left = a, *right = b;
	if (left->device != right->device)
		return COMPARE(left->device, right->device);
	if (left->inode != right->inode)
		return COMPARE(left->inode, right->inode);
	return COMPARE(left->offset, right->offset);
}

static void add_up_shares(struct resident_pages *pages)
{
	double files = 0, shared = 0;
	for (size_t i = 0; i < pages->areas.count; i++)
		*(resident_pages_is_shared_memory(&pages->areas.items[i]) ? &shared : &files) +=
			pages->area_shares.items[i];
	pages->share = (struct mapped_bytes){ (uint64_t)(files + 0.5), (uint64_t)(shared + 0.5) };
}

void resident_pages_divide_files(struct resident_pages *const *all_pages, size_t count)
{
	SCOPED(array) ARRAY(struct edge) edges = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct proc_area *area = all_pages[i]->areas.items;
		all_pages[i]->area_shares.count = 0;
		if (area)
			array_extend(&all_pages[i]->area_shares, all_pages[i]->areas.count);
		ARRAY_EACH(run, &all_pages[i]->mapped) {
			while (area->end <= run->start)
				area++;
			double *share = &all_pages[i]->area_shares.items[area - all_pages[i]->areas.items];
			uint64_t shift = area->offset - area->start;
			array_add(&edges, { area->device, area->inode, run->start + shift, share, 1 });
			array_add(&edges, { area->device, area->inode, run->end + shift, share, -1 });
		}
	}
	array_sort(&edges, compare_edges);

	// A run's share is how much `each` grows between its two edges.
	double each = 0;
	int open_count = 0;
	ARRAY_EACH(edge, &edges) {
		if (open_count > 0)
			each += (double)(edge->offset - edge[-1].offset) / open_count;
		*edge->share -= edge->step * each;
		open_count += edge->step;
	}
	for (size_t i = 0; i < count; i++)
		if (all_pages[i]->areas.count)
			add_up_shares(all_pages[i]);
}
