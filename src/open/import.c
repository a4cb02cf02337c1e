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

uint32_t import_frame(struct import *import, const struct imported_frame *frame)
{
	struct profile *profile = import->profile;
	text_id path = profile_intern(profile, frame->module), file = profile_intern(profile, frame->file);
	text_id function = string_pool_intern_n(&profile->strings, frame->function,
						function_name_length(frame->function));
	uint32_t module = 0, place = 0;
	if (path && !frame->is_script)
		module = INTERN(&import->modules, path, &profile->modules,
				{ .path = path, .names = NAMES_DEBUG_INFO });
	if (function)
		place = INTERN(&import->places, hash_mix(map_pair(function, file)) + frame->line,
			       &profile->places,
			       { function, file, frame->line,
				 .language = frame->is_script ? LANGUAGE_PYTHON : LANGUAGE_UNKNOWN });
	return INTERN(&import->frames, hash_mix(map_pair(module, place)) + frame->address, &profile->frames,
		      { module, frame->address, place, frame->is_script ? FRAME_SCRIPT : FRAME_NATIVE });
}

uint32_t import_site(struct import *import, const uint32_t *frames, size_t count)
{
	struct profile *profile = import->profile;
	uint32_t node = 0;
	while (count--)
		node = INTERN(&import->nodes, map_pair(node, frames[count]), &profile->nodes,
			      { node, frames[count] });
	return INTERN(&import->sites, node, &profile->sites, { .node = node, .thread = 1 });
}

struct profile *import_finish(struct import *import)
{
	struct profile *profile = TAKE(import->profile);
	struct resource *heap = &profile->resources.items[RESOURCE_HEAP];
	ROWS_EACH(site, &profile->sites)
		heap->peak_bytes += site->at_peak.bytes;
	struct process *process = &profile->processes.items[1];
	process->command = profile->run.command;
	process->end_time = profile->run.end_time;
	process->peak_bytes = profile->threads.items[1].peak_bytes = heap->peak_bytes;
	process->peak_time = heap->peak_time;
	profile_validate(profile);
	return profile;
}
