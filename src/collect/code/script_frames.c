/// Stores the frames of Python, R and other scripts that agents send.
#include "collect/code/script_frames.h"

#include <string.h>

static uint32_t add_frame(struct code_map *map, uint64_t word, struct place place)
{
	struct profile *profile = map->profile;
	uint32_t row = (uint32_t)array_add(&profile->places, place);
	row = (uint32_t)array_add(&profile->frames, { .place = row, .kind = FRAME_SCRIPT });
	map_put(&map->script_frames, word, row);
	return row;
}

static enum language language_of(uint32_t runtime)
{
#define X(NAME, name, language, ...) runtime == RUNTIME_##NAME ? (language):
	return RUNTIMES(X) LANGUAGE_UNKNOWN;
#undef X
}

void script_frames_add(struct code_map *map, const struct script_frame_record *record, size_t bytes)
{
	if (map_get(&map->script_frames, record->word))
		return;
	const char *function = record->text, *file = strchr(function, '\0');
	file += file < (const char *)record + bytes;
	add_frame(
		map, record->word,
		(struct place){ .function = profile_intern(map->profile, *function ? function : "[unknown]"),
				.file = profile_intern(map->profile, file),
				.line = record->line,
				.language = language_of(record->runtime) });
}

uint32_t script_frames_find(struct code_map *map, uint64_t word)
{
	const struct map *known = &map->script_frames;
	uint32_t row = map_get(known, word);
	row = row ? row : map_get(known, 0);
	return row ? row
		   : add_frame(map, 0,
			       (struct place){ .function = profile_intern(map->profile, "[unknown]") });
}
