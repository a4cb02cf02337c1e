/// Picks the main holders of a tree, and adds up its blocks by type, by allocating line and by holder.
#include "query/holder_contents.h"

#include "base/memory.h"
#include "base/text.h"

enum {
	/// A member is worth naming if it has one part in this many of the whole.
	NOTABLE_SHARE = 100,
	/// A collection with no more elements than this is looked into.
	FEW_ELEMENTS = 4,
};

/// What is known of a holder's children.
struct below {
	uint64_t open_weight; ///< Of those that are worth going down to.
	uint64_t block_count;
	bool is_reached; ///< Its parent gives way to its children.
};

const char *holder_tree_step(const struct holder_tree *tree, uint32_t holder)
{
	const struct holder_row *row = &tree->holders.items[holder];
	const char *before = tree->holders.items[row->parent].path, *rest = row->path;
	rest += starts_with(rest, before) ? strlen(before) : 0;
	return *rest && strchr("-.[$@", *rest) ? rest : row->path;
}

static bool is_element(const struct holder_tree *tree, uint32_t holder)
{
	return tree->holders.items[holder].parent && starts_with(holder_tree_step(tree, holder), "[*]");
}

static bool ends_in_elements(const struct holder_row *row)
{
	size_t length = strlen(row->path);
	return length > 3 && strcmp(row->path + length - 3, "[*]") == 0;
}

static bool gives_way(const struct below *below, uint64_t weight)
{
	return below->open_weight && below->open_weight >= weight - weight / 5;
}

void holder_tree_main(const struct holder_tree *tree, const uint64_t *weights, struct weighted_rows *out)
{
	const struct holder_row *rows = tree->holders.items;
	SCOPED(memory) uint64_t *retained = NEW_ARRAY(uint64_t, tree->holders.count);
	uint64_t whole = 0;
	for (size_t row = 1; row < tree->holders.count; row++) {
		retained[row] = weights ? weights[row] : rows[row].retained.bytes;
		whole += rows[row].parent ? 0 : retained[row];
	}
	SCOPED(memory) struct below *below = NEW_ARRAY(struct below, tree->holders.count);
	for (uint32_t row = (uint32_t)tree->holders.count; --row;) {
		if (ends_in_elements(&rows[row]) &&
		    rows[row].retained.count - below[row].block_count > FEW_ELEMENTS)
			below[row].open_weight = 0;
		bool is_open = !is_element(tree, row) || gives_way(&below[row], retained[row]);
		// The members of something lost are of less interest than that it is lost.
		if (is_open && retained[row] >= whole / NOTABLE_SHARE && rows[row].kind < PATH_WEAK)
			below[rows[row].parent].open_weight += retained[row];
		below[rows[row].parent].block_count += rows[row].retained.count;
	}
	below[0].is_reached = true;
	for (uint32_t row = 1; row < tree->holders.count; row++) {
		uint32_t parent = rows[row].parent;
		below[row].is_reached =
			below[parent].is_reached && (!parent || gives_way(&below[parent], retained[parent]));
		if (below[row].is_reached && retained[row] && !gives_way(&below[row], retained[row]))
			array_add(out, { retained[row], row });
	}
	keep_heaviest(out, SIZE_MAX);
}

void holder_tree_children(const struct holder_tree *tree, uint32_t holder, struct weighted_rows *out)
{
	for (uint32_t row = holder + 1; row < tree->holders.count; row++)
		if (tree->holders.items[row].parent == holder && tree->holders.items[row].retained.count)
			array_add(out, { tree->holders.items[row].retained.bytes, row });
	keep_heaviest(out, SIZE_MAX);
}

static int compare_shares(const void *left, const void *right)
{
	const struct held_share *a = left, *b = right;
	return a->amount.bytes != b->amount.bytes ? COMPARE(b->amount.bytes, a->amount.bytes)
						  : COMPARE(a->row, b->row);
}

/// Row 0 is passed over.
static void add_share(struct held_shares *shares, struct map *index, uint32_t row, struct amount amount)
{
	uint32_t known = map_get(index, row);
	if (known)
		amount_add(&shares->items[known - 1].amount, amount);
	else if (row)
		map_put(index, row, 1 + (uint32_t)array_add(shares, { row, amount }));
}

static bool lies_within(const struct holder_tree *tree, uint32_t row, uint32_t holder)
{
	while (row > holder)
		row = tree->holders.items[row].parent;
	return row == holder;
}

static void sum_within(const struct holder_tree *tree, uint32_t holder, bool by_type, struct held_shares *out)
{
	SCOPED(map) struct map index = { 0 };
	ARRAY_EACH(blocks, &tree->blocks)
		if (lies_within(tree, blocks->holder, holder))
			add_share(out, &index, by_type ? blocks->type : blocks->place, blocks->amount);
	array_sort(out, compare_shares);
}

void holder_tree_types_of(const struct holder_tree *tree, uint32_t holder, struct held_shares *out)
{
	sum_within(tree, holder, true, out);
}

void holder_tree_places_of(const struct holder_tree *tree, uint32_t holder, struct held_shares *out)
{
	// An inspection has sizes in place of lines.
	if (!tree->query->profile->run.inspected)
		sum_within(tree, holder, false, out);
}

struct held_share holder_tree_main_type(const struct holder_tree *tree, uint32_t holder)
{
	SCOPED(array) struct weighted_rows children = { 0 };
	holder_tree_children(tree, holder, &children);
	const bool is_collection = children.count && is_element(tree, children.items[0].row) &&
				   children.items[0].weight >= tree->holders.items[holder].retained.bytes / 2;
	const uint32_t elements = is_collection                                    ? children.items[0].row
				  : ends_in_elements(&tree->holders.items[holder]) ? holder
										   : 0;
	struct held_share share = { tree->holders.items[elements].type };
	ARRAY_EACH(blocks, &tree->blocks)
		if (blocks->holder == elements && blocks->type == share.row)
			amount_add(&share.amount, blocks->amount);
	if (share.row && share.amount.count > FEW_ELEMENTS)
		return share;
	SCOPED(array) struct held_shares types = { 0 };
	holder_tree_types_of(tree, holder, &types);
	return types.count ? types.items[0] : (struct held_share){ 0 };
}

/// `types` may be NULL for any, and `place` LABEL_NONE.
static void sum_by_holder(const struct holder_tree *tree, const bool *types, uint32_t place,
			  struct held_shares *out)
{
	SCOPED(array) struct weighted_rows main = { 0 };
	holder_tree_main(tree, NULL, &main);
	SCOPED(memory) uint32_t *shown_as = NEW_ARRAY(uint32_t, tree->holders.count);
	ARRAY_EACH(row, &main)
		shown_as[row->row] = row->row;
	for (size_t row = 1; row < tree->holders.count; row++)
		if (!shown_as[row])
			shown_as[row] = shown_as[tree->holders.items[row].parent];
	SCOPED(map) struct map index = { 0 };
	ARRAY_EACH(blocks, &tree->blocks)
		if ((!types || types[blocks->type]) && (!place || blocks->place == place))
			add_share(out, &index,
				  shown_as[blocks->holder] ? shown_as[blocks->holder] : blocks->holder,
				  blocks->amount);
	array_sort(out, compare_shares);
}

void holder_tree_holders_of_place(const struct holder_tree *tree, uint32_t place, struct held_shares *out)
{
	sum_by_holder(tree, NULL, place, out);
}

void holder_tree_holders_of_types(const struct holder_tree *tree, const bool *types, struct held_shares *out)
{
	sum_by_holder(tree, types, LABEL_NONE, out);
}

void holder_tree_rank_types(const struct holder_tree *tree, struct weighted_rows *out)
{
	for (uint32_t row = 1; row < tree->types.count; row++)
		if (tree->types.items[row].amount.count)
			array_add(out, { tree->types.items[row].amount.bytes, row });
	keep_heaviest(out, SIZE_MAX);
}
