/// Finds the tree's peaks. Resident memory falls only at the calls before which the tracer asks for a
/// measurement, so the largest measurement is the peak. Most are spared by cheap upper bounds.
#include "collect/resident/traced_peaks.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/proc.h"
#include "collect/resident/archive.h"
#include "collect/resident/ranges.h"
#include "collect/resident/watch.h"

#include <errno.h>
#include <string.h>

/// What the kernel's counters say of the tree, with shared pages in full.
struct bound {
	uint64_t anonymous_bytes, file_bytes;
	uint64_t shared_bytes; ///< The part of the anonymous ones that is shared memory.
	uint64_t faults, files; ///< Hashes.
};

/// The resident pages of some address spaces.
struct picture {
	ARRAY(int32_t) pids;
	ARRAY(struct layout *) layouts;
	/// A page that several map counts once. Shared memory is anonymous.
	uint64_t anonymous_bytes, file_bytes;
};

static void picture_free(struct picture *picture)
{
	if (!picture)
		return;
	ARRAY_EACH(layout, &picture->layouts) {
		drop_layout(*layout);
		free(*layout);
	}
	array_free(&picture->layouts);
	array_free(&picture->pids);
	free(picture);
}

DEFINE_DROP(picture)

struct finding {
	struct tracing *tracing;
	struct picture *picture; ///< NULL if only the anonymous peak has risen.
	uint64_t peak_anonymous_bytes;
	enum occasion occasion;
	uint64_t highest_bytes;
};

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
		bound.anonymous_bytes += usage.anonymous_bytes + usage.shmem_bytes + error_bytes;
		bound.shared_bytes += usage.shmem_bytes;
		bound.file_bytes += usage.file_bytes + error_bytes;
		bound.files +=
			hash_mix(hash_mix((uint64_t)space->pid) + usage.file_bytes + usage.shmem_bytes);
	}
	return bound;
}

static struct picture *picture_take(const struct traced_space *spaces, size_t count)
{
	struct picture *picture = NEW(struct picture);
	for (size_t i = 0; i < count; i++) {
		struct layout *layout = NEW(struct layout);
		layout_read(spaces[i].tid, count > 1, NULL, layout);
		picture->anonymous_bytes += layout_anonymous_share(layout);
		array_add(&picture->layouts, layout);
		array_add(&picture->pids, spaces[i].pid);
	}
	layouts_divide_files(picture->layouts.items, count);
	ARRAY_EACH(layout, &picture->layouts) {
		picture->file_bytes += (*layout)->share.files;
		picture->anonymous_bytes += (*layout)->share.shared;
	}
	return picture;
}

/// Quicker than a picture. Without the right to look at a process, gives up.
static uint64_t anonymous_at_most(const struct traced_space *spaces, size_t count, const struct bound *bound)
{
	uint64_t bytes = bound->shared_bytes;
	for (size_t i = 0; i < count; i++) {
		struct proc_shares shares;
		if (count == 1 || !proc_read_shares(spaces[i].tid, &shares))
			return bound->anonymous_bytes;
		bytes += shares.anonymous_bytes;
	}
	return bytes;
}

static void file_ledger(struct collector *collector, const struct finding *finding, size_t index)
{
	const struct layout *layout = finding->picture->layouts.items[index];
	const struct live_process *process = tracing_process(collector, finding->picture->pids.items[index]);
	if (!process)
		return;
	bool alone = finding->occasion == OCCASION_END;
	struct inventory *inventory = inventory_new(&(struct evidence){ layout }, alone);
	struct ledger *ledger = &inventory->ledger;
	// With no block known, heaps are mappings like any other.
	ledger->mappings = ledger->unexplained - layout->unseen_bytes;
	ledger->unexplained = layout->unseen_bytes;
	ledger->files = layout->share.files;
	ledger->shared = layout->share.shared;
	ledger->process = process->account.row;
	ledger->occasion = finding->occasion;
	ledger->time = collector->accounts->time;
	SCOPED(array) struct mapped_ranges ranges = { 0 };
	mapped_ranges_copy(collector->profile, process->image->space, &ranges);
	mapped_ranges_add_site_rss(&ranges, layout, alone, inventory);
	archive_add(watch_archive(watch_of(collector)), inventory);

	raise_to(&stored_process(&collector->tree, process)->resident_peak_bytes, finding->highest_bytes);
	if (!layout->areas.count && layout->unseen_bytes)
		profile_note(collector->profile, "unreadable", 0,
			     "Which pages some processes share, since they may not be looked at. They count "
			     "in full.");
}

static void enter_finding(void *argument)
{
	SCOPED(memory) struct finding *finding = argument;
	SCOPED(picture) struct picture *picture = finding->picture;
	struct collector *collector = finding->tracing->collector;
	struct rss_summary *rss_summary = &collector->profile->rss_summary;
	raise_to(&rss_summary->peak_anonymous_bytes, finding->peak_anonymous_bytes);
	if (picture && finding->occasion == OCCASION_PEAK) {
		archive_forget_peak(watch_archive(watch_of(collector)));
		rss_summary->peak_bytes = picture->anonymous_bytes + picture->file_bytes;
		rss_summary->peak_time = collector->accounts->time;
	}
	for (size_t i = 0; picture && i < picture->layouts.count; i++)
		file_ledger(collector, finding, i);
	if (finding->occasion == OCCASION_END)
		sem_post(&finding->tracing->entered);
	tracing_done(finding->tracing);
}

static void post_finding(struct finding finding)
{
	tracing_post(finding.tracing, enter_finding, memory_copy(&finding, sizeof finding));
}

static bool is_record(const struct tracing *tracing, uint64_t anonymous_bytes, uint64_t file_bytes)
{
	return anonymous_bytes > tracing->peak_anonymous_bytes ||
	       anonymous_bytes + file_bytes > tracing->peak_bytes;
}

static void measure_tree(struct tracing *tracing, const struct traced_space *spaces, size_t count)
{
	struct bound bound = read_bound(spaces, count, tracing->counter_error_bytes);
	if (bound.faults == tracing->last_faults)
		return; // No page has come in.
	tracing->last_faults = bound.faults;
	if (bound.files == tracing->last_files && !tracing->counter_error_bytes)
		bound.file_bytes = tracing->last_file_bytes;
	if (!is_record(tracing, bound.anonymous_bytes, bound.file_bytes) ||
	    !is_record(tracing, anonymous_at_most(spaces, count, &bound), bound.file_bytes))
		return;

	SCOPED(picture) struct picture *picture = picture_take(spaces, count);
	uint64_t anonymous = picture->anonymous_bytes, total = anonymous + picture->file_bytes;
	tracing->last_files = bound.files;
	tracing->last_file_bytes = picture->file_bytes;
	if (is_record(tracing, anonymous, picture->file_bytes))
		post_finding((struct finding){ tracing, total > tracing->peak_bytes ? TAKE(picture) : NULL,
					       anonymous, OCCASION_PEAK });
	raise_to(&tracing->peak_bytes, total);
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
		post_finding((struct finding){ tracing, picture_take(space, 1), 0, OCCASION_END,
					       usage.highest_bytes });
		// Once the process is seen to be dead, its ranges no longer count. So it must wait for them.
		TEMP_FAILURE_RETRY(sem_wait(&tracing->entered));
	}
}
