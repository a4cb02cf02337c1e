/// Numbers the steps, types, roots and notes that readers name during a traversal.
#include "base/memory.h"
#include "graph/objects/traversal.h"

#include <string.h>

enum {
	MAX_STEPS = 1 << 22,
	MAX_STEP_DEPTH = 32,
	MAX_NAME_BYTES = 400,
	MAX_NOTES = 16,
};

static uint32_t intern_name(struct object_graph *graph, const char *text)
{
	if (strnlen(text, MAX_NAME_BYTES + 1) <= MAX_NAME_BYTES)
		return string_pool_intern(&graph->texts, text);
	// Names that differ only past the cut stay apart.
	int length = MAX_NAME_BYTES;
	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	SCOPED(memory) char *cut = string_format("%.*s...#%04x", length, text, (uint16_t)hash_text(0, text));
	return string_pool_intern(&graph->texts, cut);
}

static uint32_t find_step(struct traversal *traversal, struct step step)
{
	struct object_graph *graph = traversal->graph;
	uint64_t key = (uint64_t)step.before << 40 | (uint64_t)step.text << 8 | step.kind << 4 | step.flags;
	uint32_t row = map_get(&traversal->step_rows, key);
	if (!row) {
		row = (uint32_t)array_add(&graph->steps, step);
		map_put(&traversal->step_rows, key, row);
	}
	return row;
}

uint32_t traversal_step(struct traversal *traversal, uint32_t before, const char *text, unsigned flags)
{
	struct object_graph *graph = traversal->graph;
	const struct step earlier = graph->steps.items[before];
	if (earlier.depth == MAX_STEP_DEPTH || graph->steps.count >= MAX_STEPS)
		return before;
	return find_step(traversal, (struct step){ before, intern_name(graph, text), (uint8_t)flags,
						   (uint8_t)(earlier.all_flags | flags),
						   (uint8_t)(earlier.depth + 1), PATH_MEMBER });
}

void traversal_root(struct traversal *traversal, struct root_name root)
{
	struct object_graph *graph = traversal->graph;
	if (graph->steps.count >= MAX_STEPS)
		root = (struct root_name){ root.kind, "[other variables]" };
	traversal->root_step =
		find_step(traversal, (struct step){ .text = intern_name(graph, root.name),
						    .depth = 1,
						    .kind = root.kind,
						    .file = string_pool_intern(&graph->texts, root.file),
						    .line = root.line });
	traversal->source = TOP_NODE;
}

uint32_t traversal_type(struct traversal *traversal, const char *name, bool is_counted)
{
	struct object_graph *graph = traversal->graph;
	if (graph->types.count == MAX_TYPES)
		return 0;
	uint32_t text = intern_name(graph, name), row = map_get(&traversal->type_rows, text);
	if (!row) {
		row = (uint32_t)array_add(&graph->types, { text });
		map_put(&traversal->type_rows, text, row);
	}
	graph->types.items[row].is_counted |= is_counted;
	return row;
}

void traversal_set_type(struct traversal *traversal, const struct graph_block *block, uint32_t type,
			enum evidence evidence)
{
	struct object_graph *graph = traversal->graph;
	struct block_state *state = &graph->states[block - graph->index->blocks];
	if (type && evidence > state->evidence) {
		state->type = type;
		state->evidence = evidence;
	}
}

void traversal_note(struct traversal *traversal, const char *kind, const char *format, ...)
{
	struct object_graph *graph = traversal->graph;
	if (graph->notes.count == MAX_NOTES)
		return;
	va_list arguments;
	va_start(arguments, format);
	SCOPED(memory) char *text = string_vformat(format, arguments);
	va_end(arguments);
	struct note note = { string_pool_intern(&graph->texts, kind),
			     string_pool_intern(&graph->texts, text) };
	ARRAY_EACH(known, &graph->notes)
		if (known->text == note.text)
			return;
	array_add(&graph->notes, note);
}
