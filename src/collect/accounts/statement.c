#include "collect/accounts/statement.h"

#include "base/memory.h"
#include "collect/accounts/usage.h"
#include "collect/intake/reader.h"
#include "collect/leaks/checks.h"
#include "collect/resident/archive.h"
#include "collect/resident/watch.h"
#include "collect/resources/leftovers.h"

enum {
	SPARE_CELLS_IN_FILE = 1 << 16
};

static void draw_run(const struct collector *collector, struct profile *profile)
{
	const struct books *books = collector->books;
	struct run *run = &profile->run;
	run->end_time = books->time;
	run->duration_ns = books->calendar.now_us * NS_PER_US;
	run->waited_ns = collector->control->waited_ns;
	ARRAY_EACH(image, &collector->family.images)
		run->contradiction_count += (*image)->contradiction_count;
	if (!run->command && profile->processes.count > 1)
		run->command = profile->processes.items[1].command;
	for (size_t i = 0; i < profile->resources.count; i++) {
		profile->resources.items[i].peak_bytes = books->totals[i].peak_bytes;
		profile->resources.items[i].peak_time = books->totals[i].peak_time;
	}
	for (size_t i = 1; i < profile->threads.count; i++)
		profile->threads.items[i].peak_bytes = books->threads.items[i].peak_bytes;
	ARRAY_EACH(member, &collector->family.members) {
		struct process *process = &profile->processes.items[(*member)->row];
		process->end_time = books->time;
		process->peak_bytes = (*member)->heap.peak_bytes;
		process->peak_time = (*member)->heap.peak_time;
	}
	ARRAY_EACH(sample, &books->chart.samples)
		array_add(&profile->samples, *sample);
	array_add(&profile->samples, books->chart.current);
	for (size_t i = 1; i < books->resizes.count; i++)
		array_add(&profile->resizes, books->resizes.items[i]);
}

/// The collector may hear of a child before its parent, but in a profile parents come first.
static void order_processes(struct profile *profile)
{
	size_t count = profile->processes.count;
	struct process *old = profile->processes.items;
	SCOPED(memory) uint32_t *new_rows = NEW_ARRAY(uint32_t, count);
	SCOPED(array) ARRAY(uint32_t) line = { 0 };
	struct process *ordered = NEW_ARRAY(struct process, count);
	for (uint32_t row = 1, placed = 1; row < count; row++) {
		for (uint32_t up = row; up && !new_rows[up]; up = old[up].parent) {
			new_rows[up] = UINT32_MAX;
			array_add(&line, up);
		}
		for (; line.count; placed++) {
			uint32_t next = line.items[--line.count], parent = new_rows[old[next].parent];
			ordered[placed] = old[next];
			ordered[placed].parent = parent == UINT32_MAX ? 0 : parent;
			new_rows[next] = placed;
		}
	}
	free(old);
	profile->processes.items = ordered;
	profile->processes.capacity = count;
	ARRAY_EACH(thread, &profile->threads)
		thread->process = new_rows[thread->process];
	ARRAY_EACH(leftover, &profile->leftovers)
		leftover->process = new_rows[leftover->process];
	ARRAY_EACH(ledger, &profile->ledgers)
		ledger->process = new_rows[ledger->process];
	ARRAY_EACH(note, &profile->notes)
		note->process = new_rows[note->process];
}

static void draw_nodes(const struct books *books, struct profile *profile)
{
	struct node *nodes = array_extend(&profile->nodes, books->trie.count - 1) - 1;
	for (uint32_t i = 1; i < books->trie.count; i++)
		nodes[i] = (struct node){ books->trie.nodes[i].parent, books->trie.nodes[i].frame };
}

static void draw_sites(const struct books *books, const bool *coarse, struct profile *profile)
{
	array_reserve(&profile->sites, books->site_count);
	profile->sites.count = books->site_count;
	for (uint32_t i = 1; i < books->site_count; i++) {
		const struct account *account = &books->accounts[i];
		const struct origin *origin = &books->origins.items[account->origin];
		profile->sites.items[i] = (struct site){
			.node = account->node,
			.thread = origin->thread,
			.context = origin->context,
			.entry = origin->entry,
			.resource = origin->resource,
			.flags = (origin->sample_bytes ? SITE_ESTIMATED : 0) | (coarse[i] ? SITE_COARSE : 0),
			.at_peak = account_at_peak(account, &books->totals[origin->resource]),
			.own_peak_bytes = account->own_peak_bytes,
		};
	}
}

/// Returns the moment at which each slot starts. The caller frees it.
static uint16_t *draw_moments(const struct books *books, struct profile *profile)
{
	uint16_t *moments = NEW_ARRAY(uint16_t, books->calendar.boundaries.count);
	for (size_t slot = 0; slot < books->calendar.boundaries.count; slot++) {
		const struct boundary *boundary = &books->calendar.boundaries.items[slot];
		if (!boundary->joined)
			array_add(&profile->moments, boundary->moment);
		moments[slot] = (uint16_t)(profile->moments.count - 1);
	}
	uint64_t last_time = profile->moments.items[profile->moments.count - 1].time;
	array_add(&profile->moments, { GREATER(books->time, last_time), MOMENT_END });
	return moments;
}

static void draw_cells(const struct books *books, const struct deaths *deaths, struct profile *profile)
{
	SCOPED(memory) uint16_t *moments = draw_moments(books, profile);
	array_reserve(&profile->cells, deaths->cells.count);
	ARRAY_EACH(row, &deaths->cells) {
		union death_key key = row->key;
		uint16_t died =
			key.fate == FATE_LIVE ? (uint16_t)(profile->moments.count - 1) : moments[key.died];
		array_add(&profile->cells, { key.site, moments[key.born], died, key.fate, row->amount.count,
					     row->amount.bytes });
		struct site *site = &profile->sites.items[key.site];
		amount_add(&site->allocated, row->amount);
		site->temporary_count += key.fate == FATE_TEMPORARY ? row->amount.count : 0;
		if (key.fate >= FATE_UNFREED)
			amount_add(&site->unfreed, row->amount);
	}
	ROWS_EACH(site, &profile->sites)
		if (site->flags & SITE_ESTIMATED && site->allocated.bytes)
			site->spread_bytes = (uint32_t)(books->variances[site - profile->sites.items] /
								(double)site->allocated.bytes +
							0.5);
}

static void draw_shapes(const struct deaths *deaths, struct profile *profile)
{
	array_reserve(&profile->shapes, deaths->shapes.count);
	ARRAY_EACH(row, &deaths->shapes) {
		union death_key key = row->key;
		uint8_t lifetime =
			key.lifetime_class == KEY_LIFETIME_UNFREED ? LIFETIME_UNFREED : key.lifetime_class;
		array_add(&profile->shapes,
			  { key.site, key.size_class, lifetime, key.freed_elsewhere, row->amount });
	}
}

/// Logs the blocks that are not dead yet, those in the middle of a `realloc` too.
static void log_living(const struct collector *collector, struct death_log *log)
{
	const struct books *books = collector->books;
	ARRAY_EACH(image, &collector->family.images)
		image_log_remains(books, *image, log);
	if (collector->family.system)
		image_log_remains(books, collector->family.system, log);
	ARRAY_EACH(entry, &collector->readers) {
		const struct reader *reader = *entry;
		struct block block = reader->resizing;
		if (block.site && !block_is_inherited(reader->actor.image, block))
			death_log_add(
				log, death_key_of(block, &books->calendar, FATE_FREED, false),
				books_weigh(&books->accounts[block.site], reader->resizing_address, block));
	}
}

/// Parents must come before their children.
static void pass_ranks_down(struct profile *profile)
{
	ROWS_EACH(process, &profile->processes)
		if (process->rank < 0 && process->parent)
			process->rank = profile->processes.items[process->parent].rank;
}

// The last statement gives back each table once it is done with it, so that the next one takes its pages.
// That lowers the peak, and in a virtual machine fresh pages can cost more than all the rest.
struct profile *statement_draw(struct collector *collector, bool is_final)
{
	struct books *books = collector->books;
	struct deaths copy = { 0 }, *deaths = &books->deaths;
	SCOPED(memory) bool *coarse = memory_copy(books->coarse, books->site_count * sizeof *coarse);
	if (!is_final) {
		deaths_absorb(deaths, &books->log, &books->calendar, books->site_count, NULL);
		deaths_copy(deaths, &copy);
		deaths = &copy;
	}
	log_living(collector, &books->log);
	deaths_absorb(deaths, &books->log, &books->calendar, books->site_count, NULL);
	if (is_final) {
		array_free(&books->log.rows);
		map_free(&books->site_index);
		pages_clear(books->trie.slots, (books->trie.mask + 1) * sizeof *books->trie.slots);
	}
	deaths_coarsen(deaths, &books->calendar, SPARE_CELLS_IN_FILE, coarse);

	struct profile *profile = profile_copy(collector->profile);
	draw_run(collector, profile);
	ARRAY_EACH(image, &collector->family.images)
		leftovers_list(books, *image, profile);
	if (collector->family.system)
		leftovers_list(books, collector->family.system, profile);
	archive_draw(watch_archive(collector->watch), profile);
	order_processes(profile);
	pass_ranks_down(profile);
	draw_nodes(books, profile);
	if (is_final)
		pages_clear(books->trie.nodes, books->trie.capacity * sizeof *books->trie.nodes);
	draw_sites(books, coarse, profile);
	if (is_final)
		pages_clear(books->accounts, books->site_capacity * sizeof *books->accounts);
	draw_cells(books, deaths, profile);
	array_free(&deaths->cells);
	draw_shapes(deaths, profile);
	array_free(&deaths->shapes);
	deep_stacks_draw(&collector->deep_stacks, profile);
	usage_draw(collector, profile);
	leak_checks_draw(collector, profile);
	return profile;
}
