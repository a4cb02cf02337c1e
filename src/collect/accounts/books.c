#include "collect/accounts/books.h"

#include "base/memory.h"

#include <math.h>

#define FIRST_SAMPLE_WIDTH_NS NS_PER_MS
/// A multiple of the sample width at all times, so that one comparison finds both.
#define FIRST_TICK_WIDTH_NS (16 * FIRST_SAMPLE_WIDTH_NS)

enum {
	MIN_LOG_ROWS = 1 << 16,
	LOG_ROWS_PER_SITE = 6,
	SPARE_CELLS = 1 << 18
};

struct books *books_new(uint32_t site_capacity, uint32_t node_capacity)
{
	struct books *books = NEW(struct books);
	books->site_capacity = site_capacity;
	books->site_count = 1;
	books->accounts = pages_new(site_capacity * sizeof *books->accounts);
	books->coarse = NEW_ARRAY(bool, site_capacity);
	books->variances = NEW_ARRAY(double, site_capacity);
	array_extend(&books->origins, 1);
	array_extend(&books->threads, 1);
	array_extend(&books->resizes, 1);
	trie_init(&books->trie, node_capacity);
	chart_init(&books->chart, FIRST_SAMPLE_WIDTH_NS);
	calendar_init(&books->calendar, FIRST_TICK_WIDTH_NS);
	return books;
}

void books_free(struct books *books)
{
	if (!books)
		return;
	pages_free(books->accounts, books->site_capacity * sizeof *books->accounts);
	free(books->coarse);
	free(books->variances);
	array_free(&books->origins);
	array_free(&books->threads);
	array_free(&books->resizes);
	array_free(&books->log.rows);
	map_free(&books->origin_index);
	map_free(&books->site_index);
	map_free(&books->resize_index);
	trie_free(&books->trie);
	chart_free(&books->chart);
	calendar_free(&books->calendar);
	deaths_free(&books->deaths);
	free(books);
}

static bool origins_equal(struct origin a, struct origin b)
{
	return a.thread == b.thread && a.context == b.context && a.entry == b.entry &&
	       a.resource == b.resource && a.sample_bytes == b.sample_bytes;
}

uint32_t books_origin(struct books *books, struct origin origin)
{
	uint64_t key = hash_mix(map_pair(origin.thread, origin.entry)) +
		       hash_mix(~map_pair(origin.context, origin.sample_bytes)) + origin.resource;
	for (uint32_t found; (found = map_get(&books->origin_index, key)); key++)
		if (origins_equal(books->origins.items[found], origin))
			return found;
	uint32_t added = (uint32_t)array_add(&books->origins, origin);
	map_put(&books->origin_index, key, added);
	return added;
}

uint32_t books_other_site(struct books *books, uint32_t node, uint32_t origin)
{
	uint32_t *first = &books->trie.nodes[node].site;
	uint32_t site = *first ? map_get(&books->site_index, map_pair(node, origin)) : 0;
	if (site)
		return site;

	site = books->site_count++;
	const struct origin *details = &books->origins.items[origin];
	books->accounts[site] = (struct account){ .node = node,
						  .origin = origin,
						  .thread = details->thread,
						  .sample_bytes = details->sample_bytes };
	if (*first)
		map_put(&books->site_index, map_pair(node, origin), site);
	else
		*first = site;
	return site;
}

void books_count_time(struct books *books, enum time_unit unit)
{
	books->time_unit = unit;
	chart_init(&books->chart, 1);
	books->calendar.next_tick = books->calendar.tick_width = 1;
}

void books_pass_boundaries(struct books *books)
{
	chart_advance(&books->chart, books->time, books->totals[RESOURCE_HEAP].live_bytes);
	if (books->time >= books->calendar.next_tick)
		calendar_add_tick(&books->calendar, books->time);
}

void books_tidy(struct books *books)
{
	size_t sorted_count = books->deaths.cells.count + books->deaths.shapes.count;
	if (books->log.rows.count <
	    MIN_LOG_ROWS + GREATER(sorted_count, (size_t)books->site_count * LOG_ROWS_PER_SITE))
		return;
	deaths_absorb(&books->deaths, &books->log, &books->calendar, books->site_count, NULL);
	deaths_coarsen(&books->deaths, &books->calendar, SPARE_CELLS, books->coarse);
}

struct resize *books_resize(struct books *books, uint32_t from_site, uint32_t to_site)
{
	uint32_t row = map_get(&books->resize_index, map_pair(from_site, to_site));
	// Pairs of sites could far outnumber the sites. Past the limit, new pairs lose their first site.
	if (!row && from_site && books->resizes.count >= books->site_capacity)
		return books_resize(books, 0, to_site);
	if (!row) {
		row = (uint32_t)array_add(&books->resizes, { from_site, to_site });
		map_put(&books->resize_index, map_pair(from_site, to_site), row);
	}
	return &books->resizes.items[row];
}

void books_add_resize(struct books *books, struct block from, struct block to, bool moved)
{
	struct resize *resize = books_resize(books, from.site, to.site);
	resize->count++;
	resize->moved_count += moved;
	resize->copied_bytes += moved ? LESSER(from.size, to.size) : 0;
	resize->grown_bytes += to.size > from.size ? to.size - from.size : 0;
}

static double chance_of_sample(uint32_t sample_bytes, uint64_t size)
{
	return -expm1(-(double)GREATER(size, 1) / sample_bytes);
}

struct amount books_estimate(uint32_t sample_bytes, uint64_t id, struct block block)
{
	double count = 1 / chance_of_sample(sample_bytes, block.size);
	// Rounding up with the probability of the fraction keeps sums of counts unbiased.
	double dither = (double)(hash_mix(hash_mix(id) + block.born_us) >> 11) * 0x1p-53;
	return (struct amount){ (uint64_t)(count + dither), (uint64_t)(count * (double)block.size + 0.5) };
}

void books_add_variance(struct books *books, struct block block)
{
	double chance = chance_of_sample(books->accounts[block.site].sample_bytes, block.size);
	double weight = (double)block.size / chance;
	books->variances[block.site] += weight * weight * (1 - chance);
}
