/// A flame graph as a plain picture. It has no script; hovering over a frame shows its figure.
#include "base/memory.h"
#include "base/terminal.h"
#include "query/tree.h"
#include "views/export/exporter.h"
#include "views/export/text.h"

#include <string.h>
#include <xxhash.h>

enum {
	WIDTH = 1200,
	MARGIN = 10,
	ROW_HEIGHT = 17,
	TOP = 40,
	MAX_DEPTH = 500,
	MIN_CHARACTERS = 3
};

#define CHARACTER_WIDTH 6.7
#define MIN_FRAME_WIDTH 0.5

static escapes special = { "&&amp;", "<&lt;", ">&gt;", "\"&quot;", NULL };

static void put_fitted(FILE *out, const char *text, double width)
{
	size_t room = saturate_u64(width / CHARACTER_WIDTH), length = 0;
	for (size_t count = 1; text[length] && count < room; count++)
		length += GREATER(printable_length(text + length), 1);
	bool fits = !text[length] || !text[length + GREATER(printable_length(text + length), 1)];
	SCOPED(memory) char *shown = fits ? string_copy(text) : string_format("%.*s…", (int)length, text);
	escape_put(out, shown, special);
}

static char *node_name(const struct query *query, const struct tree_node *node)
{
	const struct label *label = stacks_label(query->stacks, node->label);
	if (!node->depth)
		return string_copy("all");
	if (node->joined_count)
		return string_format("%u smaller", node->joined_count);
	return label->line ? string_format("%s (%s:%u)", label->name, basename(label->file), label->line)
			   : string_copy(label->name);
}

static void write_frame(FILE *out, const struct query *query, const struct tree_node *node, double x,
			double y, double share)
{
	const struct label *label = stacks_label(query->stacks, node->label);
	SCOPED(memory)
	char *name = node_name(query, node), *figure = reading_text(query_reading(query, &node->total));
	// The module sets the hue, and the name the shade.
	unsigned hue = (unsigned)(XXH3_64bits(label->module, strlen(label->module)) % 12) * 30;
	unsigned lightness = 72 + (unsigned)(XXH3_64bits(name, strlen(name)) % 12);
	double width = share * (WIDTH - 2 * MARGIN);
	fputs("<g><title>", out);
	escape_put(out, name, special);
	fprintf(out,
		": %s, %.2f%%</title><rect x=\"%.2f\" y=\"%.0f\" width=\"%.2f\" height=\"%d\" "
		"fill=\"hsl(%u,%d%%,%u%%)\"/>",
		figure, 100 * share, x, y, GREATER(width - 0.5, MIN_FRAME_WIDTH), ROW_HEIGHT - 1, hue,
		node->label ? 60 : 0, lightness);
	if (width >= (MIN_CHARACTERS + 1) * CHARACTER_WIDTH) {
		SCOPED(memory) char *whole = string_format("%s  %s", name, figure);
		fprintf(out, "<text x=\"%.2f\" y=\"%.0f\">", x + 3, y + 12);
		put_fitted(out, (double)strlen(whole) * CHARACTER_WIDTH < width - 6 ? whole : name,
			   width - 6);
		fputs("</text>", out);
	}
	fputs("</g>\n", out);
}

static struct error *write_svg(const struct query *query, const struct export_options *options, FILE *out)
{
	SCOPED(tree)
	struct tree *tree = tree_new(query, &(struct tree_options){ .lines = options->lines,
								    .fold_wrappers = options->fold_wrappers,
								    .threshold = MIN_FRAME_WIDTH / WIDTH,
								    .max_depth = MAX_DEPTH });
	uint32_t depth = 0;
	ARRAY_EACH(node, &tree->nodes)
		depth = GREATER(depth, node->depth);
	unsigned height = TOP + (depth + 1) * ROW_HEIGHT + MARGIN;
	SCOPED(memory) char *title = export_title(query);
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\" "
		"width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" "
		"font-family=\"monospace\" font-size=\"11\">\n<rect width=\"100%%\" height=\"100%%\" "
		"fill=\"white\"/>\n<text x=\"%d\" y=\"24\" font-weight=\"bold\">",
		WIDTH, height, WIDTH, height, MARGIN);
	put_fitted(out, title, WIDTH - 2 * MARGIN);
	fputs("</text>\n", out);

	// Where the next frame of each depth starts.
	SCOPED(memory) double *starts = NEW_ARRAY(double, depth + 2);
	uint64_t total = query_weight(query, tree->nodes.items[0].total.amount);
	starts[0] = MARGIN;
	ARRAY_EACH(node, &tree->nodes) {
		double share = node->depth ? share_of(query_weight(query, node->total.amount), total) : 1;
		write_frame(out, query, node, starts[node->depth], TOP + (depth - node->depth) * ROW_HEIGHT,
			    share);
		starts[node->depth + 1] = starts[node->depth];
		starts[node->depth] += share * (WIDTH - 2 * MARGIN);
	}
	fputs("</svg>\n", out);
	return NULL;
}

const struct exporter svg_exporter = {
	.name = "svg",
	.summary = "a flame graph",
	.marks_estimates = true,
	.write = write_svg,
};
