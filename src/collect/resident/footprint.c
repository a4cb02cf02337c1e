/// Follows a job's files in RAM and its cgroup, which count against its memory limit.
#include "collect/resident/footprint.h"

#include "base/units.h"
#include "collect/core/state.h"
#include "profile/mappings.h"

#define MIN_UNTRACED_BYTES (16 * MIB)

enum {
	/// The levels leave a quarter of the limit free, then an eighth, and so on.
	WARNING_LEVELS = 4
};

static void find_maker(const struct page_scan *scan, const struct found_file *found, struct ram_file *file)
{
	struct profile *profile = scan->collector->profile;
	unsigned resource = profile_mapping_resource(profile);
	for (size_t i = 0; i < scan->targets.count; i++) {
		const struct scanned_process *target = &scan->targets.items[i];
		if (scan->sample.processes.items[i].pid != found->pid)
			continue;
		if (!file->program)
			file->program = profile_intern(profile, target->command);
		const struct image *image = page_scan_image(scan, target);
		struct block block;
		if (resource && image && image->space->tables[resource] &&
		    live_table_find(image->space->tables[resource], found->address, &block))
			file->site = block.site;
	}
}

/// A file keeps the maker that was found for it, since that process may have ended since.
static void enter_files(struct footprint_tracker *tracker, const struct page_scan *scan)
{
	struct footprint_tracker earlier = { 0 };
	earlier.latest = tracker->latest;
	earlier.keys = tracker->keys;
	tracker->latest = (__typeof__(tracker->latest)){ 0 };
	tracker->keys = (__typeof__(tracker->keys)){ 0 };
	ARRAY_EACH(found, &scan->ram_files.files) {
		struct ram_file file = { (uint8_t)found->kind, .pid = found->pid };
		for (size_t i = 0; i < earlier.keys.count; i++)
			if (earlier.keys.items[i] == found_file_key(found))
				file = earlier.latest.items[i];
		if (!file.site)
			find_maker(scan, found, &file);
		file.bytes = found->bytes;
		file.unmapped_bytes = found->unmapped_bytes;
		file.name = profile_intern(scan->collector->profile, found->name);
		array_add(&tracker->latest, file);
		array_add(&tracker->keys, found_file_key(found));
	}
	drop_footprint_tracker(&earlier);
}

static uint64_t take(uint64_t *left, uint64_t bytes)
{
	bytes = LESSER(bytes, *left);
	*left -= bytes;
	return bytes;
}

static struct cgroup_account account_of(const struct page_scan *scan)
{
	const struct cgroup_usage *usage = &scan->cgroup_usage;
	uint64_t program_bytes = 0, own_bytes = usage->collector_bytes, ring_bytes = 0;
	ARRAY_EACH(rss, &scan->sample.processes) {
		program_bytes += rss->is_alive ? rss->anonymous_share : 0;
		own_bytes += rss->is_alive ? rss->own.anonymous : 0;
		ring_bytes += rss->is_alive ? LESSER(rss->ring_bytes, rss->usage.shmem_bytes) : 0;
	}
	struct cgroup_account account = { scan->time, .others = usage->anonymous_bytes,
					  .tmpfs = usage->shmem_bytes, .cache = usage->cache_bytes,
					  .kernel = usage->kernel_bytes };
	account.processes = take(&account.others, program_bytes);
	account.heaptally = take(&account.others, own_bytes) + take(&account.tmpfs, ring_bytes);
	return account;
}

static bool enter_cgroup(struct footprint_tracker *tracker, const struct page_scan *scan)
{
	struct cgroup_account *highest = &scan->collector->profile->cgroup_account, now = account_of(scan);
	uint64_t bytes = cgroup_account_total(&now) - now.cache, limit_bytes = scan->cgroup_usage.limit_bytes;
	// Once the job has gone, its memory is still being released, and would seem to be that of others.
	if (!scan->sample.rss_bytes || bytes <= cgroup_account_total(highest) - highest->cache)
		return false;
	*highest = now;
	unsigned passed_count = tracker->warning_count;
	while (tracker->warning_count < WARNING_LEVELS &&
	       bytes > limit_bytes - (limit_bytes >> (tracker->warning_count + 2)))
		tracker->warning_count++;
	return tracker->warning_count > passed_count;
}

bool footprint_enter(struct footprint_tracker *tracker, const struct page_scan *scan)
{
	const struct ram_file_reading *reading = &scan->ram_files;
	struct footprint *peak = &scan->collector->profile->footprint;
	if (reading->has_files)
		enter_files(tracker, scan);
	uint64_t bytes = reading->resident_bytes + reading->unmapped_bytes;
	raise_to(&tracker->highest_possible_bytes, bytes + reading->untraced_bytes);
	if (reading->unmapped_bytes && bytes > peak->bytes) {
		*peak = (struct footprint){ bytes, scan->time, reading->unmapped_bytes };
		tracker->at_peak.count = 0;
		ARRAY_EACH(file, &tracker->latest)
			array_add(&tracker->at_peak, *file);
	}
	return enter_cgroup(tracker, scan);
}

void footprint_renumber(struct footprint_tracker *tracker, const uint32_t *new_sites)
{
	ARRAY_EACH(file, &tracker->latest)
		file->site = file->site ? new_sites[file->site] : 0;
	ARRAY_EACH(file, &tracker->at_peak)
		file->site = file->site ? new_sites[file->site] : 0;
}

void footprint_save(const struct footprint_tracker *tracker, struct profile *profile)
{
	struct footprint *peak = &profile->footprint;
	if (peak->bytes > profile->rss_summary.peak_bytes)
		ARRAY_EACH(file, &tracker->at_peak)
			array_add(&profile->ram_files, *file);
	else
		*peak = (struct footprint){ profile->rss_summary.peak_bytes, profile->rss_summary.peak_time };
	// Less than this is within what other programs and the kernel's counters add.
	if (tracker->highest_possible_bytes > peak->bytes + GREATER(peak->bytes / 10, MIN_UNTRACED_BYTES))
		peak->untraced_bytes = tracker->highest_possible_bytes - peak->bytes;
}

void drop_footprint_tracker(struct footprint_tracker *tracker)
{
	array_free(&tracker->latest);
	array_free(&tracker->at_peak);
	array_free(&tracker->keys);
}
