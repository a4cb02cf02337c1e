/// Maps a process's code addresses to the profile's modules and frames.
#include "collect/code/code_map.h"

#include "base/file.h"
#include "base/memory.h"
#include "collect/code/script_frames.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define DELETED_SUFFIX " (deleted)"

enum {
	MODULE_ADDRESS_BITS = 39
};

/// Opening a module's file while its process lives keeps its names safe from a rebuild or deletion.
struct opening {
	struct code_map *map;
	uint32_t module;
	char *candidates[4];
	int fd;
};

static void keep_file(void *argument)
{
	SCOPED(memory) struct opening *opening = argument;
	opening->map->profile->modules.items[opening->module].held_fd = GREATER(opening->fd, 0);
}

static void open_file(void *argument)
{
	struct opening *opening = argument;
	opening->fd = -1;
	for (size_t i = 0; i < LENGTH(opening->candidates); i++) {
		struct stat file;
		const char *path = opening->candidates[i];
		if (opening->fd < 0 && path && stat(path, &file) == 0 && S_ISREG(file.st_mode))
			opening->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		free(opening->candidates[i]);
	}
	job_queue_post(opening->map->inbox, keep_file, opening);
}

/// A path by which we can open what the process calls `path`. A library in a memfd is opened through its
/// descriptor.
static char *path_within(int32_t pid, const char *path)
{
	const char *name = file_name_in_fd_folder(path);
	return name ? string_format("/proc/%d/fd/%s", pid, name)
		    : string_format("/proc/%d/root%s", pid, path);
}

static void hold_file(struct code_map *map, uint32_t module, int32_t pid, const struct module_record *record,
		      const char *path)
{
	struct opening *opening = NEW(struct opening);
	*opening = (struct opening){
		map,
		module,
		{ string_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, record->start,
				record->first_mapping_end),
		  path_within(pid, path), string_copy(path),
		  record->is_program ? string_format("/proc/%d/exe", pid) : NULL },
	};
	worker_post(map->io_worker, open_file, opening);
}

uint32_t code_map_module(struct code_map *map, int32_t pid, const struct module_record *record,
			 const char *path)
{
	struct profile *profile = map->profile;
	char build_id[2 * sizeof record->build_id + 1] = "";
	for (size_t i = 0; i < record->build_id_bytes && i < sizeof record->build_id; i++)
		snprintf(build_id + 2 * i, 3, "%02x", record->build_id[i]);
	size_t length = strlen(path), suffix = strlen(DELETED_SUFFIX);
	length -= length > suffix && strcmp(path + length - suffix, DELETED_SUFFIX) == 0 ? suffix : 0;

	SCOPED(memory)
	char *identity = string_format("%s %" PRIu64 " %" PRIu64 " %.*s", build_id, record->file_bytes,
				       record->modified_ns, (int)length, path);
	uint32_t key = string_pool_intern(&map->identities, identity), module = map_get(&map->modules, key);
	if (module)
		return module;
	module = (uint32_t)array_add(&profile->modules,
				     { .path = string_pool_intern_n(&profile->strings, path, length),
				       .build_id = profile_intern(profile, build_id),
				       .file_bytes = record->file_bytes,
				       .modified_ns = record->modified_ns });
	map_put(&map->modules, key, module);
	if (path[0] == '/')
		hold_file(map, module, pid, record, path);
	return module;
}

void code_map_load(struct code_map *map, struct image_code *code, const struct module_record *record,
		   const char *path)
{
	uint32_t module = record->is_agent ? 0 : code_map_module(map, code->pid, record, path);
	array_add(&code->placements, { record->start, record->end, record->bias, module, record->is_agent });
}

void code_map_unload(struct image_code *code, uint64_t start)
{
	for (size_t i = code->placements.count; i--;)
		if (code->placements.items[i].start == start)
			code->placements.items[i] = code->placements.items[--code->placements.count];
	map_free(&code->frames);
}

const struct placement *code_map_placement(const struct image_code *code, uint64_t address)
{
	for (size_t i = code->placements.count; i--;)
		if (address >= code->placements.items[i].start && address < code->placements.items[i].end)
			return &code->placements.items[i];
	return NULL;
}

static uint32_t intern_frame(struct code_map *map, uint64_t key, struct frame frame)
{
	uint32_t row = map_get(&map->frames, key);
	if (!row) {
		row = (uint32_t)array_add(&map->profile->frames, frame);
		map_put(&map->frames, key, row);
	}
	return row;
}

uint32_t code_map_special_frame(struct code_map *map, enum frame_kind kind)
{
	return intern_frame(map, UINT64_C(1) << 62 | kind, (struct frame){ .kind = (uint8_t)kind });
}

static uint32_t native_frame(struct code_map *map, struct image_code *code, uint64_t address)
{
	const struct placement *placement = code_map_placement(code, address);
	if (placement && placement->is_agent)
		return FRAME_OF_AGENT;
	if (!placement) // No other process has that code, so the image's own map is enough.
		return jit_code_add_frame(&code->jit, map->profile, address);
	if ((address - placement->start) >> MODULE_ADDRESS_BITS)
		return intern_frame(map, address & UINT64_MAX >> 2, (struct frame){ .address = address });
	address -= placement->bias;
	// A file may be linked for any address, but the low bits tell its own apart.
	uint64_t low_bits = address & ((UINT64_C(1) << MODULE_ADDRESS_BITS) - 1);
	return intern_frame(map,
			    UINT64_C(1) << 63 | (uint64_t)placement->module << MODULE_ADDRESS_BITS | low_bits,
			    (struct frame){ placement->module, address });
}

uint32_t code_map_new_frame(struct code_map *map, struct image_code *code, uint64_t word)
{
	uint32_t frame = word == FRAME_WORD_TRUNCATED ? code_map_special_frame(map, FRAME_TRUNCATED)
			 : word & FRAME_WORD_SCRIPT   ? script_frames_find(map, word)
						      : native_frame(map, code, word - 1);
	map_put(&code->frames, word, frame);
	return frame;
}

void code_map_free(struct code_map *map)
{
	map_free(&map->modules);
	map_free(&map->frames);
	map_free(&map->script_frames);
	string_pool_free(&map->identities);
}

void image_code_free(struct image_code *code)
{
	array_free(&code->placements);
	map_free(&code->frames);
	jit_code_free(&code->jit);
}
