/// Reads the file and line of the top-level expression that Julia is evaluating.
#include "agent/runtimes/julia_top_level.h"

#include <string.h>

struct place_in_file {
	const char *file; ///< The text of a symbol, which is never freed.
	uint32_t line;
};

/// Julia keeps one place for all threads, for its messages about crashes.
static const char *const *current_file;
static const uint32_t *current_line;
/// The code of the function that evaluates a top-level expression.
static uintptr_t evaluator, evaluator_bytes;

void julia_top_level_start(struct link_map *object)
{
	struct definition function = object_find(object, "ijl_toplevel_eval_in");
	current_file = runtime_symbol(object, "jl_filename");
	current_line = runtime_symbol(object, "jl_lineno");
	evaluator = (uintptr_t)definition_address(function);
	evaluator_bytes = evaluator && current_file && current_line ? function.symbol->st_size : 0;
}

static struct place_in_file current_place(void)
{
	return (struct place_in_file){ __atomic_load_n(current_file, __ATOMIC_RELAXED),
				       __atomic_load_n(current_line, __ATOMIC_RELAXED) };
}

static uint64_t key_of(struct place_in_file place)
{
	return stack_hash_step(stack_hash_step(RUNTIME_JULIA, (uintptr_t)place.file), place.line);
}

static bool is_in_file(struct place_in_file place)
{
	return place.line && place.file && strcmp(place.file, "none") != 0;
}

struct hashed_frames julia_top_level_hash(union site_kind kind, uintptr_t pc)
{
	(void)kind, (void)pc;
	struct place_in_file place = evaluator_bytes ? current_place() : (struct place_in_file){ 0 };
	return (struct hashed_frames){ is_in_file(place) ? key_of(place) : 0 };
}

static bool name_frame(const void *frame, struct script_name *name)
{
	const struct place_in_file *place = frame;
	if (!is_in_file(*place))
		return false;
	script_name_add(name, "top-level scope", SIZE_MAX);
	script_name_start_file(name);
	script_name_add(name, place->file, SIZE_MAX);
	name->line = place->line;
	return true;
}

/// The place belongs to the innermost evaluation. Other tasks have none on their stacks.
void julia_top_level_list(struct script_walk *walk)
{
	const struct stack *stack = &walk->thread->stack;
	for (uint32_t i = stack->depth; i; i--) {
		if (stack->frames[i].pc - evaluator >= evaluator_bytes)
			continue;
		struct place_in_file place = current_place();
		script_walk_add(walk, key_of(place), stack->frames[i].sp, name_frame, &place);
		return;
	}
}
