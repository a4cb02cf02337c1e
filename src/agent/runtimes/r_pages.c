/// Records the pages in which R keeps its small objects as pools, and samples the nodes in them.
#include "agent/runtimes/r_pages.h"

#include "agent/core/writer.h"
#include "agent/runtimes/pools.h"
#include "agent/runtimes/samples.h"

enum {
	FIRST_CAPACITY = 2048,
	NODES_PER_PAGE = (R_PAGE_BYTES - R_PAGE_HEADER_BYTES) / R_NODE_BYTES,
};

enum cell_state {
	CELL_NONE, ///< The page holds vectors, or is not filled in yet.
	CELL_RECORDED,
	CELL_UNRECORDED, ///< In use since a pause.
	CELL_FREE,
};

struct page {
	const char *start;
	uint32_t contents; ///< A hash of the free cell, which changes when it is given out.
	uint8_t cell, state;
};

/// Open addressing, at most half full.
static struct page *pages;
static size_t capacity, count;
static const void *newest;

static size_t home_of(const void *start)
{
	return (uintptr_t)start * 0x9e3779b97f4a7c15u >> 32;
}

static struct page *find(const void *start)
{
	for (size_t i = home_of(start);; i++) {
		struct page *page = &pages[i & (capacity - 1)];
		if (!page->start || page->start == start)
			return page;
	}
}

static bool grow(void)
{
	struct page *old = pages;
	size_t old_capacity = capacity, wanted = capacity ? 2 * capacity : FIRST_CAPACITY;
	struct page *fresh = nolibc_map(wanted * sizeof *fresh);
	if (!fresh)
		return false;
	pages = fresh;
	capacity = wanted;
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].start)
			*find(old[i].start) = old[i];
	if (old)
		nolibc_unmap(old, old_capacity * sizeof *old);
	return true;
}

static const void *cell_of(const struct page *page)
{
	return page->start + R_PAGE_HEADER_BYTES + (size_t)page->cell * R_NODE_BYTES;
}

static uint32_t contents_of(const struct page *page)
{
	const void *cell = cell_of(page);
	uint64_t mixed = FIELD_AT(uint64_t, cell, R_CAR) ^ FIELD_AT(uint64_t, cell, R_CDR) << 7 ^
			 FIELD_AT(uint64_t, cell, R_TAG) << 14;
	return (uint32_t)stack_hash_step(mixed, FIELD_AT(uint32_t, cell, 0) & R_TYPE_MASK);
}

static void record_cell(struct thread *self, struct page *page, struct caller caller)
{
	bool recorded = samples_record(self, cell_of(page), R_NODE_BYTES, ENTRY_R_NODE, caller);
	page->state = recorded ? CELL_RECORDED : CELL_UNRECORDED;
}

static void release_cell(struct thread *self, struct page *page)
{
	if (page->state == CELL_RECORDED && self)
		writer_put_short(self, RECORD_FREE, (uintptr_t)cell_of(page));
	page->state = CELL_FREE;
}

/// What a page is for shows only once `malloc` has returned it.
static void settle_newest(struct thread *self, struct caller caller)
{
	struct page *page = newest ? find(newest) : NULL;
	newest = NULL;
	if (page && page->start && FIELD_AT(uint32_t, page->start, R_PAGE_HEADER_BYTES) >> R_CLASS_SHIFT == 0)
		record_cell(self, page, caller);
}

bool r_pages_add(struct thread *self, const void *page, struct caller caller)
{
	settle_newest(self, caller);
	if (count >= capacity / 2 && !grow())
		return false;
	uint64_t random =
		stack_hash_step(agent.settings.sample_seed, ++count + (r_activity.collection_count << 32));
	*find(page) = (struct page){ page, .cell = (uint8_t)(random % NODES_PER_PAGE) };
	newest = page;
	pool_report(self, page, R_PAGE_BYTES, false);
	return true;
}

bool r_pages_has(const void *block)
{
	return count && find(block)->start;
}

void r_pages_remove(struct thread *self, const void *page)
{
	size_t hole = (size_t)(find(page) - pages), mask = capacity - 1;
	release_cell(self, &pages[hole]);
	for (size_t i = (hole + 1) & mask; pages[i].start; i = (i + 1) & mask) {
		if (((i - home_of(pages[i].start)) & mask) >= ((i - hole) & mask)) {
			pages[hole] = pages[i];
			hole = i;
		}
	}
	pages[hole] = (struct page){ 0 };
	count--;
	pool_report(self, page, R_PAGE_BYTES, true);
}

size_t r_pages_poll(struct thread *self, struct caller caller)
{
	settle_newest(self, caller);
	for (struct page *page = pages; page < pages + capacity; page++)
		if (page->state == CELL_FREE && page->contents != contents_of(page))
			record_cell(self, page, caller);
	return capacity;
}

void r_pages_sweep(struct thread *self, struct caller caller)
{
	settle_newest(self, caller);
	for (struct page *page = pages; page < pages + capacity; page++) {
		if (page->state == CELL_NONE)
			continue;
		if (!(FIELD_AT(uint32_t, cell_of(page), 0) & R_IS_MARKED)) {
			release_cell(self, page);
			page->contents = contents_of(page);
		} else if (page->state == CELL_FREE) {
			record_cell(self, page, caller);
		}
	}
}
