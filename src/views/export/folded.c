/// Exports folded stacks for flame graph tools: one line `root;...;leaf VALUE` for each distinct stack.
#include "query/walk.h"
#include "views/export/exporter.h"
#include "views/export/text.h"

#include <inttypes.h>

struct folder {
	const struct stacks *stacks;
	FILE *out;
	struct buffer line;
	ARRAY(size_t) lengths; ///< Of the line, at each depth.
};

/// A semicolon, as in Rust's `[u8; 4]`, would split the frame.
static escapes special = { ";,", NULL };

static void add_frame(struct folder *folder, uint32_t row)
{
	const struct label *label = stacks_label(folder->stacks, row);
	buffer_add(&folder->line, ";", folder->line.count > 0);
	escape_into(&folder->line, label->name, special);
	if (label->function == row || !*label->file)
		return;
	char number[16];
	snprintf(number, sizeof number, label->line ? ":%u)" : ")", label->line);
	escape_into(&folder->line, " (", special);
	escape_into(&folder->line, label->file, special);
	escape_into(&folder->line, number, special);
}

static bool write_branch(const struct branch *branch, void *context)
{
	struct folder *folder = context;
	folder->lengths.count = branch->depth;
	folder->line.count = branch->depth ? folder->lengths.items[branch->depth - 1] : 0;
	add_frame(folder, branch->depth ? branch->label : LABEL_NO_STACK);
	array_add(&folder->lengths, branch->depth ? folder->line.count : 0);
	if (!branch->self_weight)
		return true;
	fwrite(folder->line.items, 1, folder->line.count, folder->out);
	return fprintf(folder->out, " %" PRIu64 "\n", branch->self_weight) > 0 && !ferror(folder->out);
}

static struct error *write_folded(const struct query *query, const struct export_options *options, FILE *out)
{
	struct folder folder = { query->stacks, out };
	struct tree_options tree = { .lines = options->lines, .fold_wrappers = options->fold_wrappers };
	walk_tree(query, &tree, write_branch, &folder);
	array_free(&folder.line);
	array_free(&folder.lengths);
	return NULL;
}

const struct exporter folded_exporter = {
	.name = "folded",
	.summary = "one line for each stack, for flame graph tools",
	.write = write_folded,
};
