/// Finds gaps between resident memory and live blocks: freed memory that stays in RAM, and allocated memory
/// that is never touched.
#include "query/resident.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/wildcard.h"
#include "profile/allocators.h"
#include "query/findings/finders.h"
#include "query/languages.h"

#include <string.h>

#define LEAST_PINNED_BYTES (16 * MIB)
#define LEAST_UNTOUCHED_BYTES (64 * MIB)

enum {
	SCATTERED_BLOCKS = 100
};

/// How to make each allocator other than glibc's give free memory back. One inside a library has the
/// library's name.
static const struct {
	const char *allocator, *remedy;
} purges[] = {
	{ ALLOCATOR_JEMALLOC,
	  "Set MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0 (a build with a prefix reads JE_MALLOC_CONF or "
	  "_RJEM_MALLOC_CONF), or call mallctl(\"arena.4096.purge\") after freeing." },
	{ ALLOCATOR_MIMALLOC,
	  "Set MIMALLOC_PURGE_DELAY=0 (before mimalloc 2.1, MIMALLOC_DECOMMIT_DELAY=0). With "
	  "mimalloc 3, calling mi_collect(true) after freeing does it too." },
	{ ALLOCATOR_TCMALLOC,
	  "Set TCMALLOC_AGGRESSIVE_DECOMMIT=1, or call MallocExtension_ReleaseFreeMemory() "
	  "after freeing." },
	{ "libarrow.so*", "Call pyarrow.default_memory_pool().release_unused() after freeing, or in C++ the "
			  "pool's ReleaseUnused()." },
};

/// NULL for an allocator that is not in the table.
static const char *purge_remedy(const char *allocator)
{
	for (size_t i = 0; i < LENGTH(purges); i++)
		if (wildcard_matches(purges[i].allocator, allocator))
			return purges[i].remedy;
	return NULL;
}

/// Whether the run went on for a good while after its heap had shrunk.
static bool stayed_resident(const struct profile *profile, uint64_t most_bytes)
{
	uint64_t since = profile->run.end_time;
	for (size_t i = profile->samples.count; i-- && profile->samples.items[i].heap_bytes <= most_bytes;)
		since = LESSER(since, profile->samples.items[i].time);
	return profile->run.end_time - since > profile->run.end_time / 4;
}

/// A measurement in which freed memory is looked for: that of the end, or of a snapshot.
struct measurement {
	struct query query;
	struct ledger_sum ledgers;
	char *when; ///< Starts a sentence.
};

static void drop_measurement(struct measurement *measurement)
{
	drop_ledger_sum(&measurement->ledgers);
	free(measurement->when);
}

/// Any program that cleans up as it ends has freed memory for a moment. A snapshot is a time that the user
/// chose.
static bool is_lasting(const struct measurement *at, uint64_t bytes)
{
	return at->ledgers.sum.occasion != OCCASION_END || at->query.profile->run.inspected ||
	       stayed_resident(at->query.profile, at->ledgers.sum.live + bytes / 4);
}

/// A call of malloc_trim as it is written in the language of `place`.
static const char *trim_call(const struct label *place)
{
	if (place->language == LANGUAGE_PYTHON)
		return "ctypes.CDLL(None).malloc_trim(0)";
	if (place->language == LANGUAGE_JULIA)
		return "ccall(:malloc_trim, Cint, (Csize_t,), 0)";
	return "malloc_trim(0)";
}

static void find_pinned(const struct measurement *at, struct findings *findings)
{
	const struct query *query = &at->query;
	const struct ledger_sum *ledgers = &at->ledgers;
	SCOPED(groups) struct groups *places = finder_places(query, &metric_pinned);
	if (!places || !places->top.count)
		return;
	struct query pinning = query_with_metric(query, &metric_pinning);
	SCOPED(memory) struct value *sizes = groups_values(&pinning, GROUP_OWNER);
	uint32_t place = places->top.items[0].row;
	struct amount pinned = places->top.items[0].value.amount;
	uint64_t own_bytes = sizes[place].amount.bytes;
	if (pinned.bytes < GREATER(LEAST_PINNED_BYTES, ledgers->total / 10)) {
		// In a server, the blocks that remain may come from many places.
		place = LABEL_NONE;
		pinned = places->total.amount;
		own_bytes = query_total(&pinning).amount.bytes;
		if (pinned.bytes < GREATER(LEAST_PINNED_BYTES, ledgers->total / 2) ||
		    !is_lasting(at, pinned.bytes))
			return;
	}
	// An interpreter frees a script's data as it shuts down, and leaves scattered blocks of its own.
	const struct label *label = stacks_label(query->stacks, place);
	bool needs_time = pinned.count < SCATTERED_BLOCKS || place == LABEL_IMPORTS ||
			  language_is_script(label->language);
	if (own_bytes > pinned.bytes / 4 || (needs_time && !is_lasting(at, pinned.bytes)))
		return;
	// Another allocator can give back long free stretches wherever they lie. That is find_kept()'s case.
	struct keeper keeper = ledger_sum_keeper(query->profile, ledgers);
	bool is_glibc =
		!*keeper.name ? ledgers->sum.returnable > 0 : strcmp(keeper.name, ALLOCATOR_GLIBC) == 0;
	if (!is_glibc && keeper.unused_bytes + ledgers->sum.lazy_free >= keeper.kept_bytes / 2 &&
	    *keeper.name)
		return;
	SCOPED(memory)
	char *remedy =
		ledgers->sum.returnable >= pinned.bytes / 2
			? string_format("Call %s after freeing, which would return %s, or allocate the "
					"long-lived blocks first.",
					trim_call(label), format_size(ledgers->sum.returnable).text)
			: string_format("Allocate the long-lived blocks together, before the others or from "
					"a pool of their own%s.",
					is_glibc ? "; malloc_trim would not help" : "");
	bool is_end = ledgers->sum.occasion == OCCASION_END;
	findings_add(findings, (struct finding){ "pinned", place, pinned.bytes }, remedy,
		     "%s%s%s %s (%s) %s %s of freed memory in RAM.", is_end ? "" : at->when,
		     is_end ? "" : ", ", format_count(pinned.count).text,
		     pinned.count == 1 ? "block" : "blocks", format_size(own_bytes).text,
		     pinned.count == 1 ? "keeps" : "keep", format_size(pinned.bytes).text);
}

static void find_kept(const struct measurement *at, struct findings *findings)
{
	const struct profile *profile = at->query.profile;
	const struct ledger_sum *ledgers = &at->ledgers;
	struct keeper keeper = ledger_sum_keeper(profile, ledgers);
	const char *remedy = purge_remedy(keeper.name);
	SCOPED(memory)
	char *program = process_name(profile, profile->ledgers.items[ledgers->rows.items[0]].process);
	if (strcmp(keeper.name, ALLOCATOR_JEMALLOC) == 0 && starts_with(program, "redis-server"))
		remedy = "The command MEMORY PURGE returns it.";
	// What was freed lazily has been given back already.
	uint64_t bytes = keeper.unused_bytes - LESSER(ledgers->sum.lazy_free, keeper.unused_bytes);
	if (remedy && bytes >= GREATER(LEAST_PINNED_BYTES, ledgers->total / 10) && is_lasting(at, bytes))
		findings_add(findings, (struct finding){ "kept", LABEL_NONE, bytes }, remedy,
			     "%s, %s kept %s in RAM that was no longer in use.", at->when, keeper.name,
			     format_size(bytes).text);
}

/// The snapshot with most freed memory in RAM, or 0. While the recording goes on, only the latest matters.
static uint32_t choose_snapshot(const struct query *query)
{
	const struct profile *profile = query->profile;
	SCOPED(map) struct map kept_kib = { 0 }; // By time, plus 1.
	ROWS_EACH(ledger, &profile->ledgers)
		if (ledger->occasion == OCCASION_MOMENT && query->processes[ledger->process])
			map_put(&kept_kib, ledger->time,
				(uint32_t)LESSER(GREATER(map_get(&kept_kib, ledger->time), 1) +
							 ledger->kept / KIB,
						 UINT32_MAX));
	uint32_t chosen = 0, most_kib = 1;
	for (uint32_t row = 1; row + 1 < profile->moments.count; row++) {
		const struct moment *moment = &profile->moments.items[row];
		uint32_t kib = moment_is_named(moment) ? map_get(&kept_kib, moment->time) : 0;
		if (kib >= most_kib) {
			chosen = row;
			most_kib = profile->run.complete ? kib : 1;
		}
	}
	return chosen;
}

void find_freed(const struct query *query, struct findings *findings)
{
	size_t count = findings->count;
	SCOPED(measurement) struct measurement end = { *query, .when = string_copy("At the end") };
	if (ledger_sum_at_end(query, &end.ledgers)) {
		find_pinned(&end, findings);
		find_kept(&end, findings);
	}
	uint32_t moment = findings->count == count ? choose_snapshot(query) : 0;
	if (!moment)
		return;
	SCOPED(memory) char *name = moment_name(query->profile, moment);
	SCOPED(measurement)
	struct measurement snapshot = { query_with_window(query, window_between(query->profile, 0, moment)),
					.when = string_format("At the snapshot '%s'", name) };
	if (ledger_sum_at_window(&snapshot.query, &snapshot.ledgers)) {
		find_pinned(&snapshot, findings);
		find_kept(&snapshot, findings);
	}
}

void find_untouched(const struct query *query, struct findings *findings)
{
	SCOPED(groups) struct groups *places = finder_places(query, &metric_asked);
	// Pages in swap were touched, and are not resident either.
	bool has_swapped = false;
	ARRAY_EACH(sample, &query->profile->samples)
		has_swapped |= sample->swap_bytes >= LEAST_UNTOUCHED_BYTES / 2;
	if (!places || has_swapped || places->total.amount.bytes < LEAST_UNTOUCHED_BYTES)
		return;
	struct query resident = query_with_metric(query, &metric_resident);
	SCOPED(memory) struct value *touched = groups_values(&resident, GROUP_OWNER);
	ARRAY_EACH(place, &places->top) {
		uint64_t asked = place->value.amount.bytes,
			 used = LESSER(touched[place->row].amount.bytes, asked);
		if (asked - used < GREATER(LEAST_UNTOUCHED_BYTES, places->total.amount.bytes / 4) ||
		    used > asked / 2)
			continue;
		findings_add(
			findings, (struct finding){ "untouched", place->row, asked - used },
			"Allocate less and grow on demand: it costs no RAM, but counts against ulimit -v "
			"and strict overcommit.",
			"It allocated %s%s, of which %s was still untouched at the peak.",
			finder_estimate_prefix(query), format_size(asked).text,
			format_size(asked - used).text);
	}
}
