/// Takes one measurement of resident memory through its steps on the worker threads.
#include "collect/resident/page_scan.h"

#include "base/memory.h"
#include "collect/resident/resident_notes.h"
#include "collect/resident/rss_monitor.h"
#include "measure/copied_pages.h"

enum {
	/// An exec is over well before this. Until then the process may still show its parent's memory.
	EXEC_TIMEOUT_US = 30 * 1000
};

static bool has_agent(const struct live_process *process)
{
	return process->image && !process->image->space->is_exiting;
}

static bool is_running(const struct collector *collector, struct live_process *process)
{
	if (!process->pid || process->dead)
		return false;
	if (!process->exec_pending) {
		process->exec_since_us = 0;
		// An agent is about to be known if its first record is still unread, or if it is being
		// attached. Until then its memory would pass for the program's.
		bool awaits_agent =
			process->reader_count || (collector->tree.is_attached && process->account.row == 1);
		return process->image ? has_agent(process) : !awaits_agent;
	}
	uint64_t now_us = collector->accounts->clock.now_us;
	if (!process->exec_since_us)
		process->exec_since_us = now_us;
	return process->exec_preload_status != PRELOAD_OK ||
	       now_us > process->exec_since_us + EXEC_TIMEOUT_US;
}

/// Processes without an agent may all be related, for all we know.
static uint64_t lineage_of(const struct live_process *process)
{
	return has_agent(process) ? process->image->lineage : UINT64_MAX;
}

static struct process_rss process_rss_of(const struct collector *collector,
					 const struct live_process *process, struct own_bytes own)
{
	struct process_rss rss = { process->pid, has_agent(process) };
	if (process->exec_pending)
		rss.former_self = process->account.row == 1
					  ? getpid()
					  : stored_process(&collector->tree, process)->parent_pid;
	if (!rss.has_agent)
		return rss;
	const struct resident_notes *notes = resident_notes_of(collector, process->image);
	rss.own = notes->own.anonymous ? notes->own : own;
	rss.has_write_only = process->image->has_write_only;
	rss.frees_lazily = notes->frees_lazily;
	rss.ring_bytes = SHARED_GRAIN_BYTES;
	return rss;
}

struct page_scan *page_scan_new(struct collector *collector, struct own_bytes own)
{
	struct page_scan *scan = NEW(struct page_scan);
	scan->collector = collector;
	scan->time = collector->accounts->time;
	SCOPED(map) struct map by_lineage = { 0 };
	SCOPED(map) struct map by_pid = { 0 };
	ARRAY_EACH(entry, &collector->tree.processes) {
		struct live_process *process = *entry;
		if (!is_running(collector, process))
			continue;
		uint32_t index =
			(uint32_t)array_add(&scan->sample.processes, process_rss_of(collector, process, own));
		array_add(&scan->targets,
			  { process->account.row, has_agent(process) ? process->image->number : 0,
			    has_agent(process) ? process->image->lineage : 0,
			    string_copy(profile_text(collector->profile,
						     stored_process(&collector->tree, process)->command)),
			    process->account.heap.live_bytes });
		uint32_t relative = map_get(&by_lineage, lineage_of(process));
		if (relative)
			scan->sample.processes.items[relative - 1].may_share =
				scan->sample.processes.items[index].may_share = true;
		map_put(&by_lineage, lineage_of(process), index + 1);
		map_put(&by_pid, (uint64_t)process->pid, index + 1);
	}
	ARRAY_EACH(reader, &collector->intake.readers) {
		const struct image *image = (*reader)->image;
		uint32_t found =
			image->space->is_exiting ? 0 : map_get(&by_pid, (uint64_t)image->process->pid);
		if (!found)
			continue;
		scan->sample.processes.items[found - 1].ring_count++;
		scan->sample.processes.items[found - 1].ring_bytes += ring_bytes((*reader)->ring_index);
	}
	return scan;
}

void page_scan_free(struct page_scan *scan)
{
	if (!scan)
		return;
	ARRAY_EACH(target, &scan->targets) {
		heap_copy_free(scan->collector->accounts, target->copy);
		free((uint32_t *)target->input.sample_bytes);
		array_free(&target->input.modules);
		array_free(&target->input.pools);
		array_free(&target->input.mappings);
		array_free(&target->input.allocators);
		free(target->command);
		attribution_free(target->together);
		attribution_free(target->alone);
	}
	array_free(&scan->targets);
	drop_rss_sample(&scan->sample);
	drop_found_files(&scan->ram_files.files);
	free(scan);
}

struct image *page_scan_image(const struct page_scan *scan, const struct scanned_process *target)
{
	ARRAY_EACH(image, &scan->collector->tree.images)
		if (target->image && (*image)->number == target->image && !(*image)->ended)
			return *image;
	return NULL;
}

void page_scan_copy_blocks(struct page_scan *scan, bool of_all)
{
	struct collector *collector = scan->collector;
	bool is_partial =
		collector->settings.sample_bytes || collector->settings.ignores_heap || collector->was_paused;
	ARRAY_EACH(target, &scan->targets) {
		struct image *image =
			!target->copy && (of_all || target->wants_end) ? page_scan_image(scan, target) : NULL;
		if (!image)
			continue;
		target->copy = heap_copy_new(collector->accounts, image->space);

		struct attribution_input *input = &target->input;
		*input = (struct attribution_input){ .blocks = &target->copy->blocks,
						     .site_count = target->copy->site_count,
						     .born_us = image->space->born_us,
						     .gaps_unknown = is_partial || image->gaps_unknown ||
								     image->lacks_older_blocks };
		input->has_older_mappings = image->is_older && !input->gaps_unknown;
		const struct resident_notes *notes = resident_notes_of(collector, image);
		memcpy(input->collected_us, notes->collected_us, sizeof input->collected_us);
		input->julia_trigger = notes->julia_trigger;
		mapped_ranges_copy(collector->profile, image->space, &input->mappings);
		allocator_ranges_copy(&notes->allocators, &input->allocators);
		ARRAY_EACH(placement, &image->code.placements)
			array_add(&input->modules, { placement->start, placement->end });
		ARRAY_EACH(pool, &notes->pools)
			array_add(&input->pools, *pool);
	}
	scan->copied_heap_bytes = page_scan_heap_bytes(scan);
	scan->has_blocks |= of_all;
}

uint64_t page_scan_heap_bytes(const struct page_scan *scan)
{
	if (scan->has_blocks)
		return scan->copied_heap_bytes;
	uint64_t bytes = 0;
	ARRAY_EACH(target, &scan->targets)
		bytes += target->live_bytes;
	return bytes - page_scan_freed_bytes(scan);
}

uint64_t page_scan_freed_bytes(const struct page_scan *scan)
{
	uint64_t freed_bytes = 0;
	ARRAY_EACH(target, &scan->targets) {
		const struct image *image = page_scan_image(scan, target);
		uint64_t live_bytes = image ? image->process->account.heap.live_bytes : 0;
		freed_bytes += target->live_bytes - LESSER(live_bytes, target->live_bytes);
	}
	return freed_bytes;
}

uint64_t page_scan_copied_bytes(const struct page_scan *scan)
{
	uint64_t bytes = 0;
	ARRAY_EACH(target, &scan->targets)
		bytes += target->copy ? live_table_unshared_bytes(&target->copy->blocks) : 0;
	return bytes;
}

void page_scan_prepare_attributions(struct page_scan *scan)
{
	ARRAY_EACH(target, &scan->targets)
		if (target->copy)
			target->input.sample_bytes =
				heap_copy_sample_bytes(scan->collector->accounts, target->copy);
}

static void set_mapped(struct attribution *attribution, struct mapped_bytes mapped)
{
	attribution->ledger.files = mapped.files;
	attribution->ledger.shared = mapped.shared;
}

static void attribute_process(struct scanned_process *target, const struct resident_pages *pages,
			      bool wants_together)
{
	struct attribution_input *input = &target->input;
	input->pages = pages;
	address_ranges_tidy(&input->modules);
	address_ranges_tidy(&input->pools);
	if (wants_together) {
		target->together = attribution_new(input, false);
		set_mapped(target->together, pages->share);
		target->together->ledger.flags |= input->blocks ? LEDGER_COUNTS_COPIES : 0;
	}
	if (target->wants_end) {
		bool is_the_same = wants_together && !pages->forked_bytes &&
				   !target->together->has_inherited &&
				   pages->share.files == pages->whole.files &&
				   pages->share.shared == pages->whole.shared;
		target->alone =
			is_the_same ? attribution_copy(target->together) : attribution_new(input, true);
		set_mapped(target->alone, pages->whole);
	}
}

static int compare_ages(const void *a, const void *b)
{
	const struct scanned_process *left = *(struct scanned_process *const *)a,
				     *right = *(struct scanned_process *const *)b;
	return left->lineage != right->lineage ? COMPARE(left->lineage, right->lineage)
					       : COMPARE(left->input.born_us, right->input.born_us);
}

static void add_copied_pages(struct page_scan *scan)
{
	SCOPED(array) ARRAY(struct scanned_process *) relatives = { 0 };
	for (size_t i = 0; i < scan->targets.count; i++)
		if (scan->sample.processes.items[i].may_share && scan->targets.items[i].together &&
		    scan->targets.items[i].copy)
			array_add(&relatives, &scan->targets.items[i]);
	array_sort(&relatives, compare_ages);
	SCOPED(fork_group) struct fork_group group = { 0 };
	ARRAY_EACH(target, &relatives) {
		if (target > relatives.items && target[-1]->lineage != (*target)->lineage)
			drop_fork_group(&group);
		copied_pages_add(&group, &(*target)->input, (*target)->together);
	}
}

void page_scan_take_attributions(struct page_scan *scan)
{
	uint64_t started_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	for (size_t i = 0; i < scan->targets.count; i++)
		if (scan->sample.processes.items[i].is_alive)
			attribute_process(&scan->targets.items[i], &scan->sample.processes.items[i].pages,
					  scan->is_peak || scan->is_moment);
	add_copied_pages(scan);
	scan->attribution_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns;
}

static void store_attribution(const struct page_scan *scan, const struct scanned_process *target,
			      struct attribution *attribution, enum occasion occasion,
			      struct ledger_store *store)
{
	attribution->ledger.process = target->row;
	attribution->ledger.occasion = occasion;
	attribution->ledger.time = scan->time;
	const char *title = scan->sample.processes.items[target - scan->targets.items].title;
	if (occasion == OCCASION_PEAK)
		attribution->ledger.command =
			profile_intern(scan->collector->profile, *title ? title : target->command);
	ARRAY_EACH(site_rss, &attribution->site_rss_rows)
		site_rss->site = heap_copy_site(target->copy, site_rss->site);
	ARRAY_EACH(tile, &attribution->tiles)
		tile->site = tile->site ? heap_copy_site(target->copy, tile->site) : 0;
	ARRAY_EACH(item, &attribution->items.rows)
		item->site = item->site ? heap_copy_site(target->copy, item->site) : 0;
	ledger_store_add(store, attribution);
}

void page_scan_store_attributions(struct page_scan *scan, struct ledger_store *store)
{
	if (scan->is_peak)
		ledger_store_forget_peak(store);
	ARRAY_EACH(target, &scan->targets) {
		if (target->together && scan->is_peak && scan->is_moment)
			store_attribution(scan, target, attribution_copy(target->together), OCCASION_MOMENT,
					  store);
		if (target->together)
			store_attribution(scan, target, TAKE(target->together),
					  scan->is_peak ? OCCASION_PEAK : OCCASION_MOMENT, store);
		if (target->alone)
			store_attribution(scan, target, TAKE(target->alone), OCCASION_END, store);
	}
}
