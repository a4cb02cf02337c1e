/// Builds a profile of one process from another profiler's figures.
#include "open/import.h"

#include "profile/validate.h"

#include <string.h>

struct import import_start(void)
{
	struct profile *profile = profile_new();
	profile->run.exit = EXIT_UNKNOWN;
	profile->run.complete = true;
	array_add(&profile->processes, { .rank = -1, .exit = EXIT_UNKNOWN, .recorded = true });
	array_add(&profile->threads, { .process = 1 });
	return (struct import){ profile };
}

void drop_import(struct import *import)
{
	profile_free(import->profile);
	map_free(&import->modules);
	map_free(&import->places);
	import_end_stacks(import);
}

void import_end_stacks(struct import *import)
{
	map_free(&import->frames);
	map_free(&import->nodes);
	map_free(&import->sites);
}

int import_compare_sites(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

size_t function_name_length(const char *function)
{
	const char *close = strrchr(function, ')');
	if (!close || close[1 + strspn(close + 1, " &constvlaie")]) // As in " const volatile &".
		return strlen(function);
	size_t depth = 0;
	for (const char *at = close; at > function; at--) {
		depth += *at == ')';
		if (*at == '(' && !--depth)
			return (size_t)(at - function);
	}
	return strlen(function);
}

/// The row that `index` has for `key`; if it has none, that of a new one with the given value.
#define INTERN(index, key, table, ...) \
	({ \
		uint32_t row_ = map_get(index, key); \
		if (!row_) \
			map_put(index, key, row_ = (uint32_t)array_add(table, __VA_ARGS__)); \
		row_; \
	})

uint32_t import_place(struct import *import, const struct imported_frame *frame, uint32_t inlined_into)
{
	struct profile *profile = import->profile;
	text_id file = profile_intern(profile, frame->file);
	text_id function = string_pool_intern_n(&profile->strings, frame->function,
						function_name_length(frame->function));
	if (!function)
		return inlined_into;
	return INTERN(&import->places,
		      hash_mix(map_pair(function, file)) + map_pair(inlined_into, frame->line),
		      &profile->places,
		      { function, file, frame->line, inlined_into,
			frame->is_script ? LANGUAGE_PYTHON : frame->language });
}

static uint32_t intern_frame(struct import *import, struct frame frame)
{
	return INTERN(&import->frames, hash_mix(map_pair(frame.module, frame.place)) + frame.address,
		      &import->profile->frames, frame);
}

uint32_t import_inlined_frame(struct import *import, const struct imported_frame *frames, size_t count)
{
	struct profile *profile = import->profile;
	text_id path = profile_intern(profile, frames->module);
	uint32_t module = 0, place = 0;
	if (path && !frames->is_script)
		module = INTERN(&import->modules, path, &profile->modules,
				{ .path = path, .names = NAMES_DEBUG_INFO });
	while (count--)
		place = import_place(import, &frames[count], place);
	return intern_frame(import, (struct frame){ module, frames->address, place,
						    frames->is_script ? FRAME_SCRIPT : FRAME_NATIVE });
}

uint32_t import_frame(struct import *import, const struct imported_frame *frame)
{
	return import_inlined_frame(import, frame, 1);
}

uint32_t import_unnamed_frame(struct import *import, uint32_t module, uint64_t address)
{
	return intern_frame(import, (struct frame){ module, address });
}

uint32_t import_truncated_frame(struct import *import)
{
	if (!import->truncated_frame)
		import->truncated_frame =
			(uint32_t)array_add(&import->profile->frames, { .kind = FRAME_TRUNCATED });
	return import->truncated_frame;
}

uint32_t import_callee(struct import *import, uint32_t node, uint32_t frame)
{
	return INTERN(&import->nodes, map_pair(node, frame), &import->profile->nodes, { node, frame });
}

uint32_t import_node(struct import *import, const uint32_t *frames, size_t count)
{
	uint32_t node = 0;
	while (count--)
		node = import_callee(import, node, frames[count]);
	return node;
}

uint32_t import_site_at(struct import *import, uint32_t node)
{
	return INTERN(&import->sites, node, &import->profile->sites, { .node = node, .thread = 1 });
}

uint32_t import_site(struct import *import, const uint32_t *frames, size_t count)
{
	return import_site_at(import, import_node(import, frames, count));
}

void import_set_duration(struct import *import, uint64_t duration_ns)
{
	import->profile->run.end_time = import->profile->run.duration_ns = duration_ns;
}

struct profile *import_take(struct import *import)
{
	profile_validate(import->profile);
	return TAKE(import->profile);
}

struct profile *import_finish(struct import *import)
{
	struct profile *profile = import->profile;
	struct resource *heap = &profile->resources.items[RESOURCE_HEAP];
	ROWS_EACH(site, &profile->sites)
		heap->peak_bytes += site->at_peak.bytes;
	struct process *process = &profile->processes.items[1];
	process->command = profile->run.command;
	process->end_time = profile->run.end_time;
	process->peak_bytes = profile->threads.items[1].peak_bytes = heap->peak_bytes;
	process->peak_time = heap->peak_time;
	return import_take(import);
}
