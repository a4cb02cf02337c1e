/// Turns the named contexts that a program declares into rows of the profile.
#include "collect/intake/contexts.h"

#include "base/units.h"
#include "collect/intake/reader.h"

#include <string.h>
#include <xxhash.h>

/// Past the limit, new names share one row, since a server may well name each request.
static uint32_t context_inside(struct intake *intake, uint32_t parent, const char *name)
{
	struct profile *profile = intake->accounts->profile;
	uint64_t key = XXH3_64bits_withSeed(name, strlen(name), parent);
	uint32_t row = map_get(&intake->context_index, key);
	if (row)
		return row;
	if (profile->contexts.count > MAX_CONTEXTS) {
		if (profile->contexts.count == MAX_CONTEXTS + 1) {
			profile_note(
				profile, "merged_contexts", 0,
				"The program named more than %s contexts. The later ones are all counted as "
				"[more contexts].",
				format_count(MAX_CONTEXTS).text);
			array_add(&profile->contexts, { 0, profile_intern(profile, "[more contexts]") });
		}
		return MAX_CONTEXTS + 1;
	}
	row = (uint32_t)array_add(&profile->contexts, { parent, profile_intern(profile, name) });
	map_put(&intake->context_index, key, row);
	return row;
}

static uint32_t follow_path(struct intake *intake, uint32_t row, const char *names, size_t bytes)
{
	for (size_t at = 0; at < bytes; at += strlen(names + at) + 1)
		row = context_inside(intake, row, names + at);
	return row;
}

static void set_context(struct reader *reader, uint32_t row)
{
	if (row != reader->context && reader->actor.thread)
		block_log(reader->actor, (struct log_event){ LOG_CONTEXT, .context = row });
	reader->context = row;
	memset(reader->origins, 0, sizeof reader->origins);
}

static void place_thread(struct intake *intake, struct reader *reader)
{
	set_context(reader,
		    follow_path(intake, reader->image->context, (const char *)reader->context_names.items,
				reader->context_names.count));
}

void contexts_change(struct intake *intake, struct reader *reader, const struct context_record *record,
		     size_t bytes)
{
	struct image *image = reader->image;
	bytes = bytes && !record->names[bytes - 1] ? bytes : 0;
	if (record->is_cut)
		profile_note(
			intake->accounts->profile, "deep_contexts", 0,
			"The names of nested contexts took more than %s bytes together. The innermost are "
			"counted in the context around them.",
			format_count(CONTEXT_PATH_MAX_BYTES).text);
	if (!record->whole_process) {
		reader->context_names.count = 0;
		buffer_add(&reader->context_names, record->names, bytes);
		place_thread(intake, reader);
		return;
	}
	image->context = follow_path(intake, 0, record->names, bytes);
	ARRAY_EACH(other, &intake->readers)
		if ((*other)->image == image)
			place_thread(intake, *other);
}

void contexts_start_thread(struct reader *reader)
{
	reader->context_names.count = 0;
	reader->context = 0;
	set_context(reader, reader->image->context);
}
