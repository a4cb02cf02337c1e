/// Finds the types and holders that grew or shrank between two trees.
#include "query/holder_changes.h"

#include "base/memory.h"

/// Amounts by name. Several holders have one path if its blocks are shared in different ways.
struct named_amounts {
	struct string_pool names;
	ARRAY(struct amount) amounts;
};

static void drop_named_amounts(struct named_amounts *named)
{
	string_pool_free(&named->names);
	array_free(&named->amounts);
}

static struct amount *amount_named(struct named_amounts *named, const char *name)
{
	uint32_t number = string_pool_intern(&named->names, name);
	if (number >= named->amounts.count)
		array_extend(&named->amounts, number + 1 - named->amounts.count);
	return &named->amounts.items[number];
}

/// `larger` is the side on which it has `more`. Its `row` is 0 if the difference may be none.
static struct held_change compare(const char *name, uint32_t row, enum side larger, struct amount more,
				  struct amount less, uint64_t least_bytes)
{
	struct held_change change = { name };
	change.amounts[larger] = more;
	change.amounts[!larger] = less;
	change.bounds[!larger] = less.count ? 0 : least_bytes;
	change.row = more.bytes > less.bytes + change.bounds[!larger] ? row : 0;
	return change;
}

uint64_t held_change_bytes(const struct held_change *change)
{
	uint64_t old = change->amounts[SIDE_OLD].bytes, new = change->amounts[SIDE_NEW].bytes;
	return !change->row ? 0 : new > old ? new - old : old - new;
}

static int compare_sizes(const void *left, const void *right)
{
	const struct held_change *a = left, *b = right;
	return held_change_bytes(a) != held_change_bytes(b)
		       ? COMPARE(held_change_bytes(b), held_change_bytes(a))
		       : COMPARE(a->row, b->row);
}

void types_compare(const struct holder_tree *const trees[SIDE_COUNT], int sign, struct held_changes *out)
{
	const enum side larger = sign > 0 ? SIDE_NEW : SIDE_OLD;
	SCOPED(named_amounts) struct named_amounts other = { 0 };
	ROWS_EACH(type, &trees[!larger]->types)
		*amount_named(&other, type->name) = type->amount;
	ROWS_EACH(type, &trees[larger]->types) {
		struct held_change change = compare(type->name, (uint32_t)(type - trees[larger]->types.items),
						    larger, type->amount, *amount_named(&other, type->name),
						    trees[!larger]->least_type_bytes);
		if (change.row)
			array_add(out, change);
	}
	array_sort(out, compare_sizes);
}

void holders_compare(const struct holder_tree *const trees[SIDE_COUNT], int sign, bool only_main,
		     struct held_changes *out)
{
	const enum side larger = sign > 0 ? SIDE_NEW : SIDE_OLD;
	const struct holder_tree *tree = trees[larger];
	SCOPED(named_amounts) struct named_amounts own = { 0 }, other = { 0 };
	ROWS_EACH(holder, &trees[!larger]->holders)
		amount_add(amount_named(&other, holder->path), holder->retained);
	ROWS_EACH(holder, &tree->holders)
		amount_add(amount_named(&own, holder->path), holder->retained);

	SCOPED(memory) struct held_change *changes = NEW_ARRAY(struct held_change, tree->holders.count);
	SCOPED(memory) uint64_t *sizes = NEW_ARRAY(uint64_t, tree->holders.count);
	SCOPED(array) struct weighted_rows rows = { 0 };
	for (uint32_t row = 1; row < tree->holders.count; row++) {
		const char *path = tree->holders.items[row].path;
		changes[row] = compare(path, row, larger, *amount_named(&own, path),
				       *amount_named(&other, path), trees[!larger]->least_path_bytes);
		sizes[row] =
			LESSER(held_change_bytes(&changes[row]), tree->holders.items[row].retained.bytes);
		if (!only_main && sizes[row])
			array_add(&rows, { sizes[row], row });
	}
	if (only_main)
		holder_tree_main(tree, sizes, &rows);
	ARRAY_EACH(row, &rows) {
		struct amount *unlisted = amount_named(&own, changes[row->row].name);
		if (unlisted->count)
			array_add(out, changes[row->row]);
		unlisted->count = 0;
	}
	array_sort(out, compare_sizes);
}
