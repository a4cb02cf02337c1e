/// From addresses in a process to the profile's modules and frames, which all processes share.
#pragma once

#include "collect/process_tree.h"

/// Stands for a frame of the agent itself, which stacks leave out.
#define FRAME_OF_AGENT UINT32_MAX

struct code_map {
	struct map modules; ///< From the text of a module's identity.
	struct string_pool identities;
	struct map frames;
	struct map script_frames; ///< From the word of a RECORD_SCRIPT_FRAME.
};

void code_map_free(struct code_map *map);

/// Finds or adds the module's row.
uint32_t code_map_module(struct collector *collector, int32_t pid, const struct module_record *record,
			 const char *path);
void code_map_load(struct collector *collector, struct image *image, const struct module_record *record,
		   const char *path);
void code_map_unload(struct image *image, uint64_t start);
/// NULL for an address outside every module.
const struct placement *code_map_placement(const struct image *image, uint64_t address);

/// The one frame of a kind that has no address, such as FRAME_MERGED.
uint32_t code_map_special_frame(struct collector *collector, enum frame_kind kind);
uint32_t code_map_new_frame(struct collector *collector, struct image *image, uint64_t word);

/// `word` is from a RECORD_SITE.
static inline uint32_t code_map_frame(struct collector *collector, struct image *image, uint64_t word)
{
	uint32_t frame = map_get(&image->frames, word);
	return frame ? frame : code_map_new_frame(collector, image, word);
}
