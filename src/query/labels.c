/// Turns a profile's frames into labels, the named frames that views show.
#include "query/labels.h"

#include "base/memory.h"
#include "profile/install_paths.h"
#include "query/groups.h"
#include "query/languages.h"

#include <inttypes.h>
#include <string.h>

enum {
	/// No compiler comes near it. It keeps a crafted file from costing the square of its size.
	MAX_INLINE_DEPTH = 1024
};

#define SEVERAL UINT32_MAX

struct namer {
	struct stacks *stacks;
	const struct profile *profile;
	const struct stack_options *options;
	uint32_t *function_of_text, *label_of_place, *frame_of_place;
	bool *module_wraps;
	uint32_t *started_names; ///< By the text of an executable's path: a number in `made_names`, 0, or
				 ///< SEVERAL.
	struct map sources; ///< From a function's label and a file, to the first label that has both.
	struct map lines; ///< From that label and a line.
	struct map unnamed; ///< From a number in `made_names`.
};

static void drop_namer(struct namer *namer)
{
	free(namer->function_of_text);
	free(namer->label_of_place);
	free(namer->frame_of_place);
	free(namer->module_wraps);
	free(namer->started_names);
	map_free(&namer->sources);
	map_free(&namer->lines);
	map_free(&namer->unnamed);
}

static uint32_t add_function(struct stacks *stacks, struct label label)
{
	label.function = (uint32_t)stacks->labels.count;
	label.line = 0;
	return (uint32_t)array_add(&stacks->labels, label);
}

/// Adds a label for the whole of a function whose name another file has used already, and returns it.
static uint32_t add_namesake(struct stacks *stacks, struct label label)
{
	label.namesake = (uint32_t)stacks->labels.count;
	label.line = 0;
	return (uint32_t)array_add(&stacks->labels, label);
}

static const char *module_path(const struct profile *profile, const struct frame *frame)
{
	return profile_text(profile, profile->modules.items[frame->module].path);
}

/// A program is often started through a link: the file of redis-server may be called redis-check-rdb.
static void find_started_names(struct namer *namer)
{
	const struct profile *profile = namer->profile;
	namer->started_names = NEW_ARRAY(uint32_t, profile->strings.texts.count + 1);
	ROWS_EACH(process, &profile->processes) {
		SCOPED(memory)
		char *name = process_name(profile, (uint32_t)(process - profile->processes.items));
		uint32_t *known = &namer->started_names[process->executable];
		uint32_t number = strchr(name, ' ') || *name == '-'
					  ? SEVERAL
					  : string_pool_intern(&namer->stacks->made_names, name);
		*known = !*known || *known == number ? number : SEVERAL;
	}
}

static const char *started_name(const struct namer *namer, const struct frame *frame)
{
	text_id path = namer->profile->modules.items[frame->module].path;
	uint32_t number = path ? namer->started_names[path] : 0;
	return number && number != SEVERAL ? string_pool_text(&namer->stacks->made_names, number) : NULL;
}

static uint32_t label_place(struct namer *namer, const struct frame *frame, uint32_t row)
{
	if (namer->label_of_place[row])
		return namer->label_of_place[row];

	struct stacks *stacks = namer->stacks;
	const struct place *place = &namer->profile->places.items[row];
	struct label label = {
		.name = place->function ? profile_text(namer->profile, place->function) : "[unknown]",
		.file = profile_text(namer->profile, place->file),
		.module = module_path(namer->profile, frame),
		.started_as = started_name(namer, frame),
		.line = place->line,
		.language = place->language,
		.flags = frame->kind == FRAME_SCRIPT ? LABEL_SCRIPT : 0,
	};
	uint32_t *function = &namer->function_of_text[place->function];
	if (!*function) {
		*function = add_function(stacks, label);
		if (wrapper_function(label.name, &namer->options->alloc_functions))
			stacks->labels.items[*function].flags |= LABEL_WRAPPER;
	}
	label.function = *function;
	label.flags |= stacks->labels.items[*function].flags & LABEL_WRAPPER;
	if (namer->module_wraps[frame->module] || install_path_find(label.file, INSTALL_STD_SOURCE) ||
	    language_wraps(&label) || wrapper_go_library(label.name, label.file))
		label.flags |= LABEL_WRAPPER;

	uint32_t source = map_get(&namer->sources, map_pair(*function, place->file));
	uint32_t found = source ? map_get(&namer->lines, map_pair(source, place->line)) : 0;
	if (!found) {
		if (source)
			label.namesake = stacks_label(stacks, source)->namesake;
		else if (strcmp(label.file, stacks_label(stacks, *function)->file) != 0)
			label.namesake = add_namesake(stacks, label);
		found = (uint32_t)array_add(&stacks->labels, label);
		if (!source)
			map_put(&namer->sources, map_pair(*function, place->file), source = found);
		map_put(&namer->lines, map_pair(source, place->line), found);
	}
	return namer->label_of_place[row] = found;
}

static uint32_t label_address(struct namer *namer, const struct frame *frame)
{
	const char *module = module_path(namer->profile, frame);
	SCOPED(memory)
	char *name = string_format("%s%s0x%" PRIx64, basename(module), *module ? "+" : "", frame->address);
	uint32_t text = string_pool_intern(&namer->stacks->made_names, name);
	uint32_t found = map_get(&namer->unnamed, text);
	if (found)
		return found;

	bool wraps = namer->module_wraps[frame->module] ||
		     wrapper_function(name, &namer->options->alloc_functions);
	uint8_t flags = LABEL_UNNAMED | (wraps ? LABEL_WRAPPER : 0) |
			(strstr(basename(module), ".so") ? LABEL_LIBRARY_INSIDE : 0);
	found = add_function(namer->stacks,
			     (struct label){ .name = string_pool_text(&namer->stacks->made_names, text),
					     .file = "",
					     .module = module,
					     .flags = flags });
	map_put(&namer->unnamed, text, found);
	return found;
}

static void add_inlined_labels(struct namer *namer, const struct frame *frame)
{
	const struct place *places = namer->profile->places.items;
	size_t depth = 0;
	for (uint32_t row = frame->place; row && depth < MAX_INLINE_DEPTH; row = places[row].inlined_into)
		depth++;
	uint32_t *labels = array_extend(&namer->stacks->label_ids, depth);
	for (uint32_t row = frame->place; depth; row = places[row].inlined_into)
		labels[--depth] = label_place(namer, frame, row);
}

static struct frame_labels label_frame(struct namer *namer, const struct frame *frame)
{
	struct stacks *stacks = namer->stacks;
	const struct place *place = &namer->profile->places.items[frame->place];
	struct frame_labels labels = { .first = (uint32_t)stacks->label_ids.count };
	if (frame->kind == FRAME_TRUNCATED) {
		array_add(&stacks->label_ids, LABEL_TRUNCATED);
	} else if (frame->kind == FRAME_MERGED) {
		array_add(&stacks->label_ids, LABEL_MERGED);
	} else if (!place->function && !place->inlined_into) {
		uint32_t label = label_address(namer, frame);
		array_add(&stacks->label_ids, label);
	} else if (namer->frame_of_place[frame->place]) {
		return stacks->frames.items[namer->frame_of_place[frame->place]];
	} else {
		namer->frame_of_place[frame->place] = (uint32_t)stacks->frames.count;
		add_inlined_labels(namer, frame);
	}

	labels.own_count = labels.count = (uint32_t)stacks->label_ids.count - labels.first;
	const uint32_t *label_ids = stacks->label_ids.items + labels.first;
	while (labels.own_count &&
	       stacks_label(stacks, label_ids[labels.own_count - 1])->flags & LABEL_WRAPPER)
		labels.own_count--;
	return labels;
}

static void add_markers(struct stacks *stacks)
{
	static const char *const names[] = { [LABEL_NONE] = "",
					     [LABEL_NO_STACK] = "[no stack]",
					     [LABEL_TRUNCATED] = "[truncated]",
					     [LABEL_MERGED] = "[small stacks]",
					     [LABEL_IMPORTS] = "imports" };
	for (size_t i = 0; i < LENGTH(names); i++)
		add_function(stacks, (struct label){ names[i], "", "", .flags = LABEL_MARKER });
	stacks->labels.items[LABEL_TRUNCATED].flags |= LABEL_WRAPPER;
}

void labels_choose(struct stacks *stacks, const struct stack_options *options)
{
	const struct profile *profile = stacks->profile;
	SCOPED(namer)
	struct namer namer = {
		.stacks = stacks,
		.profile = profile,
		.options = options,
		.function_of_text = NEW_ARRAY(uint32_t, profile->strings.texts.count + 1),
		.label_of_place = NEW_ARRAY(uint32_t, profile->places.count),
		.frame_of_place = NEW_ARRAY(uint32_t, profile->places.count),
		.module_wraps = NEW_ARRAY(bool, profile->modules.count),
	};
	for (size_t i = 1; i < profile->modules.count; i++)
		namer.module_wraps[i] = wrapper_module(profile_text(profile, profile->modules.items[i].path));

	find_started_names(&namer);
	add_markers(stacks);
	array_reserve(&stacks->label_ids, profile->frames.count);
	array_extend(&stacks->frames, 1);
	ROWS_EACH(frame, &profile->frames)
		array_add(&stacks->frames, label_frame(&namer, frame));
}
