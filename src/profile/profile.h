/// What a recording found, as tables. docs/format.md describes the file that holds them.
///
/// Rows refer to each other by index, and a `text_id` is a string of the profile. Row 0 of every table
/// that is referred to is a blank that stands for "none" or "unknown"; ROWS_EACH skips it. The exception
/// is `resources`, whose row 0 is the heap. Loading checks every reference, so readers need not.
#pragma once

#include "base/array.h"
#include "base/intern.h"
#include "base/scope.h"
#include "profile/address_space.h"
#include "profile/code.h"
#include "profile/footprint.h"
#include "profile/history.h"
#include "profile/holders.h"
#include "profile/leaks.h"
#include "profile/packed_rows.h"
#include "profile/resident.h"
#include "profile/unreleased.h"
#include "profile/usage.h"

/// Declares `row` as a pointer to each row of a table but the blank.
#define ROWS_EACH(row, table) \
	for (__typeof__(*(table)->items) *row = (table)->items + 1; row < (table)->items + (table)->count; \
	     row++)

#define EXIT_UNKNOWN (-1)

enum time_unit {
	TIME_NS,
	TIME_CALLS,
	TIME_BYTES,
};

/// What `heaptally inspect` read. Its profiles have one moment, and a frame for each size in place of stacks.
enum inspected {
	INSPECTED_NOTHING, ///< The profile is a recording.
	INSPECTED_STOPPED,
	INSPECTED_CORE,
	INSPECTED_RUNNING, ///< With --no-stop, so the figures are estimates.
};

struct run {
	text_id command; ///< Quoted as a shell would need it.
	text_id host, directory, version;
	int32_t exit; ///< As a shell gives it (128 + N after signal N), or EXIT_UNKNOWN.
	uint8_t complete; ///< 0 in a checkpoint, and when events were lost.
	uint8_t inspected;
	uint64_t stopped_ns; ///< How long an inspection stopped its process.
	uint64_t heap_free_bytes; ///< What an inspection found free in the allocators, in RAM or not.
	uint8_t time_unit; ///< Of every `_time` field. Fields that end in `_ns` are always real time.
	uint64_t started_unix_ns;
	uint64_t duration_ns, end_time;
	uint64_t sample_bytes; ///< The mean distance between samples; 0 when every block was recorded.
	uint64_t sample_seed; ///< As --seed gave it; 0 for a random one.
	uint64_t waited_ns; ///< How long the program's threads waited for the collector, added up.
	uint64_t event_count;
	uint64_t contradiction_count; ///< Allocations at an address that was already live.
	uint64_t unknown_free_count; ///< Frees of blocks whose allocation was not recorded.
	uint32_t rank_count; ///< Of the whole job, if its launcher told and all were to be recorded; or 0.
	uint8_t has_own_peaks; ///< 0 if the recording did not keep the table of that name.
	uint64_t start_spread_ns; ///< After a merge: from the first recording's start to the last one's.
};

/// One process id from birth to death, through any number of execs.
struct process {
	uint32_t parent; ///< An earlier row, or 0 for a root.
	int32_t pid, parent_pid;
	text_id command, executable; ///< Of the last program that it ran.
	text_id host;
	int32_t rank; ///< -1 outside an MPI job.
	int32_t exit;
	uint8_t recorded; ///< 0 if no agent ran in it.
	uint32_t merged_count; ///< Above 0, this row stands for that many small processes.
	uint64_t start_time, end_time;
	uint64_t peak_bytes, peak_time; ///< Its own heap peak, whenever that was.
	uint64_t resident_peak_bytes; ///< The most that it alone had in RAM, shared pages in full.
	uint8_t oom_killed;
	text_id title; ///< What it had put in place of its arguments when it was last measured, or 0.
};

struct thread {
	uint32_t process;
	int32_t tid; ///< 0 if this row stands for several small threads.
	text_id name;
	uint64_t start_time;
	uint64_t peak_bytes; ///< The most that was live at once of what it allocated.
	/// With the tracker `stack`: from the stack's top to the deepest frame seen, and to the lowest
	/// resident page.
	uint64_t stack_seen_bytes, stack_touched_bytes;
	uint64_t stack_resident_bytes, stack_limit_bytes; ///< 0 if unknown.
	uint8_t stack_instrumented; ///< The deepest frame was seen on entry to a function.
	uint32_t deep_path; ///< Not stored; see collect/features/deep_stacks.c.
};

/// A named scope that the program declared.
struct context {
	uint32_t parent; ///< An earlier row.
	text_id name;
};

enum {
	RESOURCE_HEAP = 0
};

/// What another tool's file may not have. Views leave these out, and do not show them as zero.
enum missing_figures {
	MISSING_PEAK = 1 << 0,
	MISSING_LIVE = 1 << 1,
	MISSING_UNFREED =
		1 << 2, ///< A site's `unfreed` may still hold what was live when the file was written.
	MISSING_ALLOCATED = 1 << 3,
	MISSING_TEMPORARY = 1 << 4,
	MISSING_HISTORY = 1 << 5,
	MISSING_BLOCKS = 1 << 6, ///< It has bytes without their counts.
	MISSING_ALL = (1 << 7) - 1,
};

/// For an event that perf sampled, a site's `allocated` has the samples and the sum of their periods.
enum perf_kind {
	PERF_KIND_NONE,
	PERF_KIND_FAULTS,
	PERF_KIND_OTHER,
};

struct resource {
	text_id name; ///< "memory" for the heap.
	text_id description;
	uint8_t sized; ///< 0 if each counts 1, so that its `bytes` are counts.
	uint8_t is_event; ///< 1 for events, such as copies, which are never live.
	uint8_t is_unlisted; ///< 1 if nobody asked for it, so that reports show it only when it is named.
	uint8_t missing, perf_kind; ///< Not stored, since only other tools' files have them.
	/// More `missing_figures`, which JSON and exports have always had as zeroes. Not stored either.
	uint8_t unmeasured;
	uint64_t peak_bytes, peak_time; ///< Of all processes together.
};

/// For text and budgets, where a zero would be taken for a measurement.
static inline void resource_hide_unmeasured(struct resource *resource)
{
	resource->missing |= resource->unmeasured;
}

enum site_flag {
	/// Figures are scaled up from samples; see `spread_bytes`.
	SITE_ESTIMATED = 1 << 0,
	/// Its cells were joined to save room. They are right at exact moments, and rough in between.
	SITE_COARSE = 1 << 1,
};

/// All allocations of one resource that share a stack, a thread, a context and an entry point.
struct site {
	uint32_t node, thread, context;
	text_id entry; ///< The function that the program called: "malloc", "operator new[]".
	uint16_t resource;
	uint8_t flags;
	uint8_t page_shift; ///< Not stored. For PERF_KIND_FAULTS, the base 2 logarithm of the pages' size.
	/// An estimate of N bytes from this site has a variance of N times this.
	uint32_t spread_bytes;
	struct amount allocated;
	struct amount at_peak; ///< Live at the resource's peak.
	struct amount unfreed; ///< Live when its process ended or exec'd, or when the recording did.
	uint64_t own_peak_bytes; ///< The most that this site held at any time.
	uint64_t temporary_count;
};

/// How many of a site's blocks had a size and a lifetime. Sorted by site.
struct histogram_bin {
	uint32_t site;
	/// 0 for no bytes; N for 2^(N-1) to 2^N - 1 bytes.
	uint8_t size_class;
	/// 0 for under 1,024 µs; N for 2^(N-1) to 2^N times that; LIFETIME_UNFREED.
	uint8_t lifetime_class;
	uint8_t freed_elsewhere; ///< By another thread than the one that allocated it.
	struct amount amount;
};

enum {
	LIFETIME_UNFREED = 63
};

/// Blocks of one site that `realloc` replaced at another, or at the same one.
struct resize {
	uint32_t from_site, to_site;
	uint64_t count;
	uint64_t moved_count, copied_bytes; ///< Of the calls that returned another address.
	uint64_t grown_bytes; ///< What the calls that enlarged their block added.
};

/// Something that the recording could not see, or saw only in part, and why.
struct note {
	text_id kind; ///< A word for scripts, such as "static".
	text_id text; ///< A whole sentence.
	uint32_t process;
};

struct profile {
	struct string_pool strings;
	struct run run;
	struct rss_summary rss_summary;
	struct footprint footprint;
	struct cgroup_account cgroup_account;
	ARRAY(struct ram_file) ram_files;
	ARRAY(struct note) notes;
	ARRAY(struct process) processes;
	ARRAY(struct thread) threads;
	ARRAY(struct context) contexts;
	ARRAY(struct resource) resources;
	ARRAY(struct module) modules;
	ARRAY(struct place) places;
	ARRAY(struct frame) frames;
	ARRAY(struct node) nodes;
	ARRAY(struct site) sites;
	ARRAY(struct moment) moments;
	ARRAY(struct sample) samples;
	ARRAY(struct cell) cells;
	ARRAY(struct own_peak) own_peaks;
	ARRAY(struct histogram_bin) histogram;
	ARRAY(struct resize) resizes;
	ARRAY(struct usage) usages;
	struct leak_check leak_check;
	ARRAY(struct holder) holders;
	ARRAY(struct reachability) reaches;
	ARRAY(struct suppression) suppressions;
	ARRAY(struct heap_graph) heap_graphs;
	ARRAY(struct object_type) object_types;
	ARRAY(struct holder_path) holder_paths;
	ARRAY(struct holder_part) holder_parts;
	ARRAY(struct lost_cycle) lost_cycles;
	ARRAY(struct unreleased) unreleased_resources;
	ARRAY(struct ledger) ledgers;
	ARRAY(struct site_rss) site_rss_rows;
	ARRAY(struct ledger_item) ledger_items;
	ARRAY(struct heap) heaps;
	ARRAY(struct tile) tiles;
	ARRAY(struct deep_frame) deep_frames;
	ARRAY(struct data_segment) data_segments;
	ARRAY(struct data_run) data_runs;
	ARRAY(struct variable) variables;
	ARRAY(struct page_dump) page_dumps;
	ARRAY(struct page_area) page_areas;
	ARRAY(struct page_span) page_spans;

	/// Not stored. If the file was cut off or damaged, says how; the rest of it was loaded.
	char *damage;
	struct packed_rows *packed[PACKED_TABLE_COUNT]; ///< Not stored or copied; see PART_PACKED.
};

/// Holds the blank rows and the heap's resource.
struct profile *profile_new(void);
/// A deep copy.
struct profile *profile_copy(const struct profile *profile);
void profile_free(struct profile *profile);
DEFINE_DROP(profile)

static inline const char *profile_text(const struct profile *profile, text_id text)
{
	return string_pool_text(&profile->strings, text);
}

static inline text_id profile_intern(struct profile *profile, const char *text)
{
	return string_pool_intern(&profile->strings, text);
}

/// Adds a note, unless one says the same already.
__attribute__((format(printf, 4, 5))) void profile_note(struct profile *profile, const char *kind,
							uint32_t process, const char *format, ...);
