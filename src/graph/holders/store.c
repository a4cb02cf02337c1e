/// Appends the tables of a heap's summary to a profile, whose rows and texts have other numbers.
#include "graph/holders/store.h"

static text_id copy_text(struct profile *to, const struct profile *from, text_id text)
{
	return profile_intern(to, profile_text(from, text));
}

static uint32_t shift(uint32_t row, size_t earlier_count)
{
	return row ? row + (uint32_t)earlier_count - 1 : 0;
}

void holders_store(struct profile *profile, const struct profile *summary)
{
	const size_t type_count = profile->object_types.count, path_count = profile->holder_paths.count;
	const uint32_t graph = (uint32_t)array_add(&profile->heap_graphs, summary->heap_graphs.items[1]);
	ROWS_EACH(row, &summary->object_types) {
		struct object_type type = *row;
		type.graph = graph;
		type.name = copy_text(profile, summary, type.name);
		array_add(&profile->object_types, type);
	}
	ROWS_EACH(row, &summary->holder_paths) {
		struct holder_path path = *row;
		path.graph = graph;
		path.type = shift(path.type, type_count);
		path.parent = shift(path.parent, path_count);
		path.path = copy_text(profile, summary, path.path);
		path.file = copy_text(profile, summary, path.file);
		path.sharers = copy_text(profile, summary, path.sharers);
		array_add(&profile->holder_paths, path);
	}
	ARRAY_EACH(part, &summary->holder_parts)
		array_add(&profile->holder_parts,
			  { shift(part->path, path_count), shift(part->type, type_count), part->site,
			    part->amount, graph });
	ARRAY_EACH(row, &summary->lost_cycles) {
		struct lost_cycle cycle = *row;
		cycle.graph = graph;
		cycle.type = copy_text(profile, summary, cycle.type);
		cycle.members = copy_text(profile, summary, cycle.members);
		array_add(&profile->lost_cycles, cycle);
	}
	holders_store_notes(profile, summary);
}

void holders_store_notes(struct profile *profile, const struct profile *summary)
{
	ARRAY_EACH(note, &summary->notes)
		profile_note(profile, profile_text(summary, note->kind), 0, "%s",
			     profile_text(summary, note->text));
}

void holders_renumber_sites(struct profile *summary, const uint32_t *new_sites)
{
	ARRAY_EACH(part, &summary->holder_parts)
		part->site = part->site ? new_sites[part->site] : 0;
	ARRAY_EACH(cycle, &summary->lost_cycles)
		cycle->site = cycle->site ? new_sites[cycle->site] : 0;
}
