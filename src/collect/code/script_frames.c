#include "collect/code/script_frames.h"

#include "collect/state.h"

#include <string.h>

static uint32_t add_frame(struct collector *collector, uint64_t word, struct place place)
{
	struct profile *profile = collector->profile;
	uint32_t row = (uint32_t)array_add(&profile->places, place);
	row = (uint32_t)array_add(&profile->frames, { .place = row, .kind = FRAME_SCRIPT });
	map_put(&collector->code_map.script_frames, word, row);
	return row;
}

void script_frames_add(struct collector *collector, const struct script_frame_record *record, size_t bytes)
{
	if (map_get(&collector->code_map.script_frames, record->word))
		return;
	const char *function = record->text, *file = strchr(function, '\0');
	file += file < (const char *)record + bytes;
	add_frame(collector, record->word,
		  (struct place){
			  .function = profile_intern(collector->profile, *function ? function : "[unknown]"),
			  .file = profile_intern(collector->profile, file),
			  .line = record->line,
			  .language = record->runtime == RUNTIME_R ? LANGUAGE_R : LANGUAGE_PYTHON });
}

uint32_t script_frames_find(struct collector *collector, uint64_t word)
{
	const struct map *known = &collector->code_map.script_frames;
	uint32_t row = map_get(known, word);
	row = row ? row : map_get(known, 0);
	return row ? row
		   : add_frame(collector, 0,
			       (struct place){ .function = profile_intern(collector->profile, "[unknown]") });
}

uint32_t entry_sample_bytes(const struct collector *collector, enum entry_point entry)
{
	switch (entry) {
	case ENTRY_R_VECTOR:
		return R_VECTOR_SAMPLE_BYTES;
	case ENTRY_R_NODE:
		return R_NODE_SAMPLE_BYTES;
	case ENTRY_JULIA_OBJECT:
		return JULIA_SAMPLE_BYTES;
	default:
		return (uint32_t)collector->settings.sample_bytes;
	}
}
