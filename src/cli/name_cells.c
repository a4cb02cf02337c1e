/// `heaptally name-cells PROFILE [FILE NUMBER]...`: rewrites a profile that was recorded in a notebook.
///
/// Jupyter gives each cell a file name that is a hash of its code. This renames those files to `<cell N>`,
/// and cuts off the frames of the notebook's kernel that lie outside the outermost cell of a stack.
#include "base/memory.h"
#include "base/text.h"
#include "cli/command.h"
#include "profile/store.h"

#include <string.h>

static void rename_files(struct profile *profile, char **pairs)
{
	for (; pairs[0]; pairs += 2) {
		SCOPED(memory) char *name = string_format("<cell %s>", pairs[1]);
		ROWS_EACH(place, &profile->places)
			if (strcmp(profile_text(profile, place->file), pairs[0]) == 0)
				place->file = profile_intern(profile, name);
	}
}

static void start_stacks_at_cells(struct profile *profile)
{
	SCOPED(memory) bool *has_cell = NEW_ARRAY(bool, profile->nodes.count);
	for (size_t row = 1; row < profile->nodes.count; row++) {
		struct node *node = &profile->nodes.items[row];
		const struct place *place = &profile->places.items[profile->frames.items[node->frame].place];
		has_cell[row] =
			has_cell[node->parent] || starts_with(profile_text(profile, place->file), "<cell ");
		if (has_cell[row] && !has_cell[node->parent])
			node->parent = 0;
	}
}

static struct error *name_cells(struct invocation *call)
{
	if (call->operand_count % 2 == 0)
		return error_new("each file needs the number of its cell");
	SCOPED(profile) struct profile *profile = NULL;
	TRY(profile_load(call->operands[0], PART_ALL, &profile));
	if (profile->damage)
		return error_new("%s is not whole: %s", call->operands[0], profile->damage);
	rename_files(profile, call->operands + 1);
	start_stacks_at_cells(profile);
	return profile_save(profile, call->operands[0], NULL);
}

const struct command name_cells_command = {
	.name = "name-cells",
	.summary = "Name a profile's Python frames by their notebook's cells",
	.operands = "PROFILE [FILE NUMBER]...",
	.description = "%%heaptally runs this. The profile is replaced.",
	.min_operands = 1,
	.max_operands = ANY_OPERANDS,
	.hidden = true,
	.run = name_cells,
};
