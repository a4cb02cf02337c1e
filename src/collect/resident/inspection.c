#include "collect/resident/inspection.h"

#include "base/memory.h"
#include "collect/resident/spans.h"
#include "collect/resident/watch.h"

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
		// An agent that has opened a ring, and whose first record is still unread, is about to be
		// known.
		return process->image ? has_agent(process) : !process->reader_count;
	}
	uint64_t now_us = collector->accounts->clock.now_us;
	if (!process->exec_since_us)
		process->exec_since_us = now_us;
	return process->exec_verdict != VERDICT_LOADS || now_us > process->exec_since_us + EXEC_TIMEOUT_US;
}

/// Processes without an agent may all be related, for all we know.
static uint64_t lineage_of(const struct live_process *process)
{
	return has_agent(process) ? process->image->lineage : UINT64_MAX;
}

static struct subject subject_of(const struct collector *collector, const struct live_process *process,
				 struct own_bytes own)
{
	struct subject subject = { process->pid, has_agent(process) };
	if (process->exec_pending)
		subject.former_self = process->account.row == 1
					      ? getpid()
					      : stored_process(&collector->tree, process)->parent_pid;
	if (!subject.has_agent)
		return subject;
	subject.own = resident_notes_of(collector, process->image)->own.anonymous
			      ? resident_notes_of(collector, process->image)->own
			      : own;
	subject.has_write_only = process->image->has_write_only;
	subject.ring_bytes = SHARED_GRAIN_BYTES;
	return subject;
}

struct inspection *inspection_new(struct collector *collector, struct own_bytes own)
{
	struct inspection *inspection = NEW(struct inspection);
	inspection->collector = collector;
	inspection->time = collector->accounts->time;
	SCOPED(map) struct map by_lineage = { 0 };
	SCOPED(map) struct map by_pid = { 0 };
	ARRAY_EACH(entry, &collector->tree.processes) {
		struct live_process *process = *entry;
		if (!is_running(collector, process))
			continue;
		uint32_t index = (uint32_t)array_add(&inspection->census.subjects,
						     subject_of(collector, process, own));
		array_add(&inspection->specimens,
			  { process->account.row, has_agent(process) ? process->image->number : 0,
			    process->account.heap.live_bytes });
		uint32_t relative = map_get(&by_lineage, lineage_of(process));
		if (relative)
			inspection->census.subjects.items[relative - 1].may_share =
				inspection->census.subjects.items[index].may_share = true;
		map_put(&by_lineage, lineage_of(process), index + 1);
		map_put(&by_pid, (uint64_t)process->pid, index + 1);
	}
	ARRAY_EACH(reader, &collector->intake.readers) {
		const struct image *image = (*reader)->image;
		uint32_t found =
			image->space->is_exiting ? 0 : map_get(&by_pid, (uint64_t)image->process->pid);
		if (!found)
			continue;
		inspection->census.subjects.items[found - 1].ring_count++;
		inspection->census.subjects.items[found - 1].ring_bytes += ring_bytes((*reader)->ring_index);
	}
	return inspection;
}

void inspection_free(struct inspection *inspection)
{
	if (!inspection)
		return;
	ARRAY_EACH(specimen, &inspection->specimens) {
		heap_copy_free(inspection->collector->accounts, specimen->copy);
		free((uint32_t *)specimen->evidence.sample_bytes);
		array_free(&specimen->evidence.modules);
		array_free(&specimen->evidence.pools);
		array_free(&specimen->ranges);
		inventory_free(specimen->together);
		inventory_free(specimen->alone);
	}
	array_free(&inspection->specimens);
	drop_census(&inspection->census);
	free(inspection);
}

struct image *inspection_image(const struct inspection *inspection, const struct specimen *specimen)
{
	ARRAY_EACH(image, &inspection->collector->tree.images)
		if (specimen->image && (*image)->number == specimen->image && !(*image)->ended)
			return *image;
	return NULL;
}

void inspection_copy_blocks(struct inspection *inspection, bool of_all)
{
	struct collector *collector = inspection->collector;
	bool is_partial = collector->settings.sample_bytes || collector->settings.ignores_heap ||
			  collector->was_paused || collector->options->is_attached;
	ARRAY_EACH(specimen, &inspection->specimens) {
		struct image *image = !specimen->copy && (of_all || specimen->wants_end)
					      ? inspection_image(inspection, specimen)
					      : NULL;
		if (!image)
			continue;
		specimen->copy = heap_copy_new(collector->accounts, image->space);
		mapped_ranges_copy(collector->profile, image->space, &specimen->ranges);
		struct evidence *evidence = &specimen->evidence;
		*evidence = (struct evidence){ .blocks = &specimen->copy->blocks,
					       .site_count = specimen->copy->site_count,
					       .born_us = image->space->born_us,
					       .gaps_unknown = is_partial || image->gaps_unknown };
		ARRAY_EACH(placement, &image->code.placements)
			array_add(&evidence->modules, { placement->start, placement->end });
		ARRAY_EACH(pool, &resident_notes_of(collector, image)->pools)
			array_add(&evidence->pools, *pool);
	}
	inspection->has_blocks |= of_all;
}

uint64_t inspection_freed_bytes(const struct inspection *inspection)
{
	uint64_t freed_bytes = 0;
	ARRAY_EACH(specimen, &inspection->specimens) {
		const struct image *image = inspection_image(inspection, specimen);
		uint64_t live_bytes = image ? image->process->account.heap.live_bytes : 0;
		freed_bytes += specimen->live_bytes - LESSER(live_bytes, specimen->live_bytes);
	}
	return freed_bytes;
}

uint64_t inspection_copied_bytes(const struct inspection *inspection)
{
	uint64_t bytes = 0;
	ARRAY_EACH(specimen, &inspection->specimens)
		bytes += specimen->copy ? live_table_unshared_bytes(&specimen->copy->blocks) : 0;
	return bytes;
}

void inspection_prepare_inventories(struct inspection *inspection)
{
	ARRAY_EACH(specimen, &inspection->specimens)
		if (specimen->copy)
			specimen->evidence.sample_bytes =
				heap_copy_sample_bytes(inspection->collector->accounts, specimen->copy);
}

static void set_mapped(struct inventory *inventory, struct mapped_bytes mapped)
{
	inventory->ledger.files = mapped.files;
	inventory->ledger.shared = mapped.shared;
}

static void examine_specimen(struct specimen *specimen, const struct layout *layout, bool wants_together)
{
	struct evidence *evidence = &specimen->evidence;
	evidence->layout = layout;
	address_ranges_tidy(&evidence->modules);
	address_ranges_tidy(&evidence->pools);
	if (wants_together) {
		specimen->together = inventory_new(evidence, false);
		set_mapped(specimen->together, layout->share);
		mapped_ranges_add_site_rss(&specimen->ranges, layout, false, specimen->together);
	}
	if (specimen->wants_end) {
		bool is_the_same =
			wants_together && !layout->forked_bytes && !specimen->together->has_inherited;
		specimen->alone =
			is_the_same ? inventory_copy(specimen->together) : inventory_new(evidence, true);
		set_mapped(specimen->alone, layout->whole);
		if (!is_the_same)
			mapped_ranges_add_site_rss(&specimen->ranges, layout, true, specimen->alone);
	}
}

void inspection_take_inventories(struct inspection *inspection)
{
	uint64_t started_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	for (size_t i = 0; i < inspection->specimens.count; i++)
		if (inspection->census.subjects.items[i].is_alive)
			examine_specimen(&inspection->specimens.items[i],
					 &inspection->census.subjects.items[i].layout,
					 inspection->is_peak || inspection->is_moment);
	inspection->inventory_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns;
}

static void file_inventory(const struct inspection *inspection, const struct specimen *specimen,
			   struct inventory *inventory, enum occasion occasion, struct archive *archive)
{
	inventory->ledger.process = specimen->row;
	inventory->ledger.occasion = occasion;
	inventory->ledger.time = inspection->time;
	ARRAY_EACH(site_rss, &inventory->site_rss_rows)
		site_rss->site = heap_copy_site(specimen->copy, site_rss->site);
	ARRAY_EACH(tile, &inventory->tiles)
		tile->site = tile->site ? heap_copy_site(specimen->copy, tile->site) : 0;
	archive_add(archive, inventory);
}

void inspection_file_inventories(struct inspection *inspection, struct archive *archive)
{
	if (inspection->is_peak)
		archive_forget_peak(archive);
	ARRAY_EACH(specimen, &inspection->specimens) {
		if (specimen->together && inspection->is_peak && inspection->is_moment)
			file_inventory(inspection, specimen, inventory_copy(specimen->together),
				       OCCASION_MOMENT, archive);
		if (specimen->together)
			file_inventory(inspection, specimen, TAKE(specimen->together),
				       inspection->is_peak ? OCCASION_PEAK : OCCASION_MOMENT, archive);
		if (specimen->alone)
			file_inventory(inspection, specimen, TAKE(specimen->alone), OCCASION_END, archive);
	}
}
