/// Maps a process's code addresses to the profile's modules and frames, which all processes share.
#pragma once

#include "account/placement.h"
#include "base/worker.h"
#include "collect/code/jit_code.h"
#include "profile/profile.h"
#include "wire/record.h"

/// Stands for a frame of the agent itself, which stacks leave out.
#define FRAME_OF_AGENT UINT32_MAX

/// The code in one address space. A zeroed one, with its `pid`, is empty.
struct image_code {
	int32_t pid;
	ARRAY(struct placement) placements;
	struct map frames; ///< From a word of a stack to its frame.
	struct jit_code jit;
};

/// Zeroed at first, but for the first three fields.
struct code_map {
	struct profile *profile;
	struct worker *io_worker; ///< Opens the modules' files.
	struct job_queue *inbox; ///< Takes that worker's results. The thread that uses the map runs it.
	struct map modules; ///< From the text of a module's identity.
	struct string_pool identities;
	struct map frames;
	struct map script_frames; ///< From the word of a RECORD_SCRIPT_FRAME.
};

void code_map_free(struct code_map *map);
void image_code_free(struct image_code *code);

/// Finds or adds the module's row.
uint32_t code_map_module(struct code_map *map, int32_t pid, const struct module_record *record,
			 const char *path);
void code_map_load(struct code_map *map, struct image_code *code, const struct module_record *record,
		   const char *path);
void code_map_unload(struct image_code *code, uint64_t start);
/// NULL for an address outside every module.
const struct placement *code_map_placement(const struct image_code *code, uint64_t address);

/// The one frame of a kind that has no address, such as FRAME_MERGED.
uint32_t code_map_special_frame(struct code_map *map, enum frame_kind kind);
uint32_t code_map_new_frame(struct code_map *map, struct image_code *code, uint64_t word);

/// `word` is from a RECORD_SITE.
static inline uint32_t code_map_frame(struct code_map *map, struct image_code *code, uint64_t word)
{
	uint32_t frame = map_get(&code->frames, word);
	return frame ? frame : code_map_new_frame(map, code, word);
}
