/// Finds the tree's peaks. Resident memory falls only at the calls before which the tracer asks for a
/// measurement, so the largest measurement is the peak. Most are spared by cheap upper bounds.
#include "base/file.h"
#include "base/memory.h"
#include "base/proc.h"
#include "collect/mappings.h"
#include "collect/traced/state.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

enum {
	/// Of the processes that end, so many of the largest keep their ledgers.
	MAX_END_LEDGERS = 256,
	LEAST_BATCH_PAGES = 32,
};

/// What the kernel's counters say of the tree, with shared pages in full.
struct bound {
	uint64_t anonymous_bytes, file_bytes;
	uint64_t faults, files; ///< Hashes.
};

struct finding {
	struct tracing *tracing;
	struct picture *picture; ///< NULL if only the anonymous peak has risen.
	uint64_t peak_anonymous_bytes;
	int32_t ending_pid; ///< If not 0, the picture is of that process alone.
	uint64_t highest_bytes;
};

uint64_t tracing_counter_error(void)
{
	// From Linux 6.16 on, /proc adds up what each core has yet to hand in.
	struct utsname system = { 0 };
	uname(&system);
	if (strverscmp(system.release, "6.16") >= 0)
		return 0;
	uint64_t cores = (uint64_t)GREATER(sysconf(_SC_NPROCESSORS_CONF), 8);
	return cores * 2 * GREATER(cores, LEAST_BATCH_PAGES) * (uint64_t)getpagesize();
}

/// The minor and major faults of all the process's threads.
static uint64_t count_faults(int32_t tid)
{
	char text[1024];
	char *at = file_peek(text, sizeof text, "/proc/%d/stat", tid) ? strrchr(text, ')') : NULL;
	uint64_t faults = 0;
	for (int field = 3; at && (at = strchr(at + 1, ' ')) && field <= 12; field++)
		faults += field == 10 || field == 12 ? strtoull(at, NULL, 10) : 0;
	return faults;
}

static struct bound read_bound(const struct traced_space *spaces, size_t count, uint64_t error_bytes)
{
	struct bound bound = { 0 };
	for (const struct traced_space *space = spaces; space < spaces + count; space++) {
		struct proc_usage usage = { 0 };
		bound.faults += hash_mix(hash_mix((uint64_t)space->pid) + count_faults(space->tid));
		proc_read_usage(space->tid, &usage);
		bound.anonymous_bytes += usage.anonymous_bytes + error_bytes;
		bound.file_bytes += usage.file_bytes + usage.shmem_bytes + error_bytes;
		bound.files +=
			hash_mix(hash_mix((uint64_t)space->pid) + usage.file_bytes + usage.shmem_bytes);
	}
	return bound;
}

struct attribution {
	const struct space_picture *space;
	struct traced_ledger *ledger;
	struct map rows; ///< From a site, to one more than the index of its footprint.
};

static void attribute_range(void *context, uint64_t start, struct block block)
{
	struct attribution *attribution = context;
	struct traced_ledger *ledger = attribution->ledger;
	if (!map_get(&attribution->rows, block.site))
		map_put(&attribution->rows, block.site,
			(uint32_t)array_add(&ledger->footprints, { block.site }) + 1);
	footprint_add(&ledger->footprints.items[map_get(&attribution->rows, block.site) - 1],
		      &(struct footprint){ .asked = { 1, block.size },
					   .resident_bytes = picture_resident_bytes(attribution->space, start,
										    start + block.size) });
}

static void add_ledger(struct tracing *tracing, const struct space_picture *space, enum occasion occasion)
{
	struct collector *collector = tracing->collector;
	struct traced_ledger ledger = { space->pid, space->ledger };
	ledger.ledger.occasion = (uint8_t)occasion;
	ledger.ledger.flags = LEDGER_GAPS_UNKNOWN;
	ledger.ledger.time = collector->books->time;
	const struct member *member = tracing_member(collector, space->pid);
	struct attribution attribution = { space, &ledger };
	if (member)
		live_table_each(image_table(member->image, mappings_resource(collector)), 0, attribute_range,
				&attribution);
	map_free(&attribution.rows);
	array_add(&tracing->ledgers, ledger);
}

static void remove_ledger(struct tracing *tracing, struct traced_ledger *ledger)
{
	array_free(&ledger->footprints);
	*ledger = tracing->ledgers.items[--tracing->ledgers.count];
}

static void enter_end(struct tracing *tracing, const struct finding *finding)
{
	struct member *member = tracing_member(tracing->collector, finding->ending_pid);
	if (member)
		collector_process(tracing->collector, member)->resident_peak_bytes = finding->highest_bytes;
	add_ledger(tracing, &finding->picture->spaces.items[0], OCCASION_END);
	struct traced_ledger *smallest = NULL;
	size_t count = 0;
	ARRAY_EACH(ledger, &tracing->ledgers) {
		if (ledger->ledger.occasion != OCCASION_END)
			continue;
		count++;
		if (!smallest || ledger_total(&ledger->ledger) < ledger_total(&smallest->ledger))
			smallest = ledger;
	}
	if (count > MAX_END_LEDGERS)
		remove_ledger(tracing, smallest);
}

static void enter_peak(struct tracing *tracing, const struct picture *picture)
{
	for (size_t i = tracing->ledgers.count; i--;)
		if (tracing->ledgers.items[i].ledger.occasion == OCCASION_PEAK)
			remove_ledger(tracing, &tracing->ledgers.items[i]);
	ARRAY_EACH(space, &picture->spaces)
		add_ledger(tracing, space, OCCASION_PEAK);
	tracing->residence.peak_bytes = picture->anonymous_bytes + picture->file_bytes;
	tracing->residence.peak_time = tracing->collector->books->time;
	if (picture->has_unreadable)
		profile_note(tracing->collector->profile, "unreadable", 0,
			     "Which pages some processes share, since they may not be looked at. They count "
			     "in full.");
}

static void enter_finding(void *argument)
{
	SCOPED(memory) struct finding *finding = argument;
	SCOPED(picture) struct picture *picture = finding->picture;
	struct tracing *tracing = finding->tracing;
	raise_to(&tracing->residence.peak_anonymous_bytes, finding->peak_anonymous_bytes);
	if (finding->ending_pid) {
		enter_end(tracing, finding);
		sem_post(&tracing->entered);
	} else if (picture) {
		enter_peak(tracing, picture);
	}
	tracing_done(tracing);
}

static void post_finding(struct finding finding)
{
	tracing_post(finding.tracing, enter_finding, memory_copy(&finding, sizeof finding));
}

static void measure_tree(struct tracing *tracing, const struct traced_space *spaces, size_t count)
{
	struct bound bound = read_bound(spaces, count, tracing->counter_error_bytes);
	if (bound.faults == tracing->last_faults)
		return; // No page has come in.
	tracing->last_faults = bound.faults;
	if (bound.files == tracing->last_files && !tracing->counter_error_bytes)
		bound.file_bytes = tracing->last_file_bytes;
	if (bound.anonymous_bytes <= tracing->peak_anonymous_bytes &&
	    bound.anonymous_bytes + bound.file_bytes <= tracing->peak_bytes)
		return;

	// Alone, a process shares no anonymous page, so the bound is as good as a first look.
	uint64_t anonymous = count > 1 ? picture_anonymous_bytes(spaces, count) : bound.anonymous_bytes;
	SCOPED(picture) struct picture *picture = NULL;
	if (count == 1 || anonymous + bound.file_bytes > tracing->peak_bytes) {
		picture = picture_take(spaces, count, count == 1);
		anonymous = picture->anonymous_bytes;
		tracing->last_files = bound.files;
		tracing->last_file_bytes = picture->file_bytes;
	}
	bool is_peak = picture && anonymous + picture->file_bytes > tracing->peak_bytes;
	if (is_peak)
		tracing->peak_bytes = anonymous + picture->file_bytes;
	if (is_peak || anonymous > tracing->peak_anonymous_bytes)
		post_finding((struct finding){ tracing, is_peak ? TAKE(picture) : NULL, anonymous });
	raise_to(&tracing->peak_anonymous_bytes, anonymous);
}

void tracing_measure(void *context, const struct traced_space *spaces, size_t count, int32_t pid,
		     bool is_ending)
{
	struct tracing *tracing = context;
	measure_tree(tracing, spaces, count);
	for (const struct traced_space *space = spaces; is_ending && space < spaces + count; space++) {
		struct proc_usage usage = { 0 };
		if (space->pid != pid)
			continue;
		proc_read_usage(space->tid, &usage);
		post_finding((struct finding){ tracing, picture_take(space, 1, true), 0, pid,
					       usage.highest_bytes });
		// Once the process is seen to be dead, its ranges no longer count. So it must wait for them.
		TEMP_FAILURE_RETRY(sem_wait(&tracing->entered));
	}
}

void tracing_renumber_sites(struct collector *collector, const uint32_t *new_sites)
{
	if (!collector->tracing)
		return;
	ARRAY_EACH(ledger, &collector->tracing->ledgers)
		ARRAY_EACH(footprint, &ledger->footprints)
			footprint->site = new_sites[footprint->site];
}

/// The latest process of that id that had started by then, or else the row that it was merged into.
static uint32_t process_row(const struct profile *profile, const struct traced_ledger *ledger)
{
	uint32_t found = 0, merged = 0;
	for (uint32_t row = 1; row < profile->processes.count; row++) {
		const struct process *process = &profile->processes.items[row];
		merged = process->merged_count ? row : merged;
		if (process->pid == ledger->pid && process->start_time <= ledger->ledger.time)
			found = row;
	}
	return found ? found : merged;
}

static int compare_sites(const void *left, const void *right)
{
	return COMPARE(((const struct footprint *)left)->site, ((const struct footprint *)right)->site);
}

void tracing_draw(const struct collector *collector, struct profile *profile)
{
	const struct tracing *tracing = collector->tracing;
	if (!tracing)
		return;
	profile->residence.traced = true;
	profile->residence.peak_bytes = tracing->residence.peak_bytes;
	profile->residence.peak_time = tracing->residence.peak_time;
	profile->residence.peak_anonymous_bytes = tracing->residence.peak_anonymous_bytes;
	profile->ledgers.count = profile->heaps.count = 1;
	profile->footprints.count = profile->tiles.count = 0;
	ARRAY_EACH(ledger, &tracing->ledgers) {
		uint32_t row = (uint32_t)array_add(&profile->ledgers, ledger->ledger);
		profile->ledgers.items[row].process = process_row(profile, ledger);
		ARRAY_EACH(footprint, &ledger->footprints)
			array_add(&profile->footprints,
				  { footprint->site, row, footprint->asked, footprint->resident_bytes });
	}
	array_sort(&profile->footprints, compare_sites);
}
