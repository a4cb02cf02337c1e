/// Adds the classes and holders that a leak scan found to a profile, with notes on what it could not see.
#include "graph/leaks/store.h"

static uint32_t enter_holder(struct profile *profile, struct map *rows, const struct found_holder *found)
{
	struct holder holder = found->holder;
	holder.name = profile_intern(profile, found->name);
	uint64_t key =
		hash_mix(map_pair(holder.module, holder.name)) + hash_mix(~holder.address) + holder.kind;
	for (uint32_t row; (row = map_get(rows, key)); key++) {
		const struct holder *known = &profile->holders.items[row];
		if (known->kind == holder.kind && known->module == holder.module &&
		    known->address == holder.address && known->name == holder.name)
			return row;
	}
	uint32_t row = (uint32_t)array_add(&profile->holders, holder);
	map_put(rows, key, row);
	return row;
}

static void note_unread_places(struct profile *profile, const struct leak_scan *scan, unsigned unread_places)
{
	static const struct {
		enum unread_place place;
		const char *text;
	} places[] = {
		{ UNREAD_PAGES, "pages that may not be read" },
		{ UNREAD_SHARED, "shared memory that the process had not touched, or had let go of" },
		{ UNREAD_REQUESTS, "the requests that wait in io_uring or in asynchronous I/O" },
		{ UNREAD_DEVICE, "the memory of a device" },
		{ UNREAD_EPOLL, "the events of epoll, which /proc withholds for this process" },
	};
	bool has_lost = false;
	ARRAY_EACH(reach, &scan->reaches)
		has_lost |= reach->leak_class == LEAK_DEFINITE;
	for (size_t i = 0; has_lost && i < LENGTH(places); i++)
		if (unread_places & places[i].place)
			profile_note(
				profile, "leaks_unread", 0,
				"Pointers in %s. A block that only those lead to is wrongly called lost.",
				places[i].text);
}

void leaks_note_limits(struct profile *profile, unsigned flags, bool gaps_unknown)
{
	if (flags & (SCAN_THREADS_UNKNOWN | SCAN_INSIDE_ALLOCATOR))
		profile_note(profile, "leaks_threads", 0,
			     "Not every thread could be stopped at a safe point for the scan, so blocks that "
			     "one was "
			     "working on may count as lost.");
	if (gaps_unknown)
		profile_note(profile, "leaks_gaps", 0,
			     "Some blocks were not recorded, so the scan took all the rest of the heap for "
			     "roots. What "
			     "it calls lost is lost, but it misses leaks.");
	else if (flags & SCAN_OTHER_ALLOCATOR)
		profile_note(profile, "leaks_allocator", 0,
			     "The allocator is not glibc's, so the scan took its free memory and its tables "
			     "for roots. "
			     "What it calls lost is lost, but it misses leaks.");
	else if (flags & SCAN_PATCHED_ALLOCATOR)
		profile_note(profile, "leaks_allocator", 0,
			     "The program or one of its libraries has an allocator of its own, and the scan "
			     "took its free memory and its tables for roots. What it calls lost is lost, but "
			     "it can miss leaks.");
}

void leaks_store(struct profile *profile, struct map *holder_rows, const struct leak_scan *scan,
		 struct leak_scan_facts facts)
{
	ARRAY_EACH(found, &scan->reaches) {
		struct reachability reach = *found;
		if (facts.new_sites) {
			reach.site = facts.new_sites[reach.site];
			reach.leader_site = facts.new_sites[reach.leader_site];
		}
		if (reach.leak_class >= LEAK_POSSIBLE)
			reach.holder = enter_holder(profile, holder_rows, &scan->holders.items[reach.holder]);
		reach.at_end = facts.is_before_shutdown ? REACH_BEFORE_SHUTDOWN : facts.at_end;
		reach.time = facts.at_end ? 0 : facts.time;
		array_add(&profile->reaches, reach);
	}
	note_unread_places(profile, scan, facts.unread_places);
	profile->leak_check.end_scan_count += facts.at_end;
	profile->leak_check.scanned_bytes += scan->live_bytes;
	profile->leak_check.scan_ns += facts.took_ns;
}

static int compare_reaches(const void *left, const void *right)
{
	const struct reachability *a = left, *b = right;
	const uint64_t keys[][2] = { { a->site, b->site },     { a->at_end, b->at_end },
				     { a->time, b->time },     { a->leak_class, b->leak_class },
				     { a->holder, b->holder }, { a->leader_site, b->leader_site } };
	for (size_t i = 0; i < LENGTH(keys); i++)
		if (keys[i][0] != keys[i][1])
			return COMPARE(keys[i][0], keys[i][1]);
	return 0;
}

void leaks_sort_reaches(struct profile *profile)
{
	array_sort(&profile->reaches, compare_reaches);
	struct reachability *rows = profile->reaches.items;
	size_t count = 0;
	ARRAY_EACH(reach, &profile->reaches) {
		if (count && compare_reaches(&rows[count - 1], reach) == 0)
			amount_add(&rows[count - 1].amount, reach->amount);
		else
			rows[count++] = *reach;
	}
	profile->reaches.count = count;
}
