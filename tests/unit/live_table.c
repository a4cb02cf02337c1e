#include "unit.h"

#include "account/live_table.h"

enum {
	POOL = 1 << 13
};

/// A table beside a plain array of what it should hold.
struct pair {
	struct live_table table;
	struct block blocks[POOL];
	uint64_t spacing, last_visited, visit_count;
};

static void assert_same_block(struct block found, struct block expected)
{
	assert_true(found.size == expected.size && found.born_us == expected.born_us &&
		    found.site == expected.site && found.born_slot == expected.born_slot);
}

static void change(struct pair *pair, uint64_t *seed, unsigned put_percent)
{
	uint64_t index = random_below(seed, POOL), address = index * pair->spacing;
	struct block *expected = &pair->blocks[index], found, added = { 0 };
	bool was_live;
	if (random_below(seed, 100) < put_percent) {
		added = (struct block){ random_next(seed) & BLOCK_MAX_BYTES >> random_below(seed, 47),
					random_next(seed) >> 20,
					(uint32_t)(1 + random_below(seed, (1 << 22) - 1)),
					(uint32_t)random_below(seed, 1 << 14) };
		was_live = live_table_put(&pair->table, address, added, &found);
	} else {
		was_live = live_table_take(&pair->table, address, &found);
	}
	assert_int_equal(was_live, expected->site != 0);
	if (was_live)
		assert_same_block(found, *expected);
	*expected = added;
}

static void visit(void *context, uint64_t address, struct block block)
{
	struct pair *pair = context;
	assert_true(!pair->visit_count++ || address > pair->last_visited);
	pair->last_visited = address;
	assert_same_block(block, pair->blocks[address / pair->spacing]);
}

static void assert_agrees(struct pair *pair)
{
	uint64_t count = 0;
	struct block found;
	for (size_t i = 0; i < POOL; i++) {
		count += pair->blocks[i].site != 0;
		assert_int_equal(live_table_find(&pair->table, i * pair->spacing, &found),
				 pair->blocks[i].site != 0);
	}
	pair->visit_count = 0;
	live_table_each_sorted(&pair->table, visit, pair);
	assert_int_equal(pair->visit_count, count);
}

TEST(tables_and_their_copies_agree_with_a_plain_array)
{
	static const uint64_t spacings[] = { 1, 8, 16, 48, 1024, 5000, 1 << 14, UINT64_C(1) << 50 };
	static struct pair parent, child;
	for (uint64_t i = 0, seed = 1; i < LENGTH(spacings); i++) {
		parent = (struct pair){ .spacing = spacings[i] };
		for (unsigned round = 0; round < 6; round++) {
			child = parent;
			child.table = (struct live_table){ 0 };
			live_table_share(&parent.table, &child.table);
			for (int step = 0; step < 3 * POOL; step++)
				change(step % 4 ? &parent : &child, &seed, round % 2 ? 3 : 90);
			assert_agrees(&parent);
			assert_agrees(&child);
			live_table_free(&child.table);
		}
		live_table_free(&parent.table);
	}
}

TEST(a_heap_that_moves_on_leaves_nothing_behind)
{
	struct live_table table = { 0 };
	struct block block = { 16, 1, 1 };
	for (uint64_t address = 0; address < UINT64_C(1) << 30; address += 4096) {
		assert_false(live_table_put(&table, address, block, &block));
		assert_true(live_table_take(&table, address, &block));
	}
	for (int i = 0; i < LIVE_SHARD_COUNT; i++)
		assert_in_range(table.shards[i].mask, 1, 16);
	live_table_free(&table);
}

TEST(taking_blocks_copies_nothing_and_leaves_them_to_the_copy)
{
	struct live_table table = { 0 }, copy = { 0 };
	struct block block = { 16, 1, 1 };
	for (uint64_t i = 0; i < POOL; i++)
		live_table_put(&table, i * 32, block, &block);
	live_table_share(&table, &copy);
	for (uint64_t i = 0; i < POOL; i++)
		assert_true(live_table_take(&table, i * 32, &block));
	assert_int_equal(live_table_unshared_bytes(&copy), 0);

	static const uint32_t new_sites[] = { 0, 2, 3 };
	live_table_renumber(&table, new_sites, 1);
	live_table_renumber(&copy, new_sites, 1);
	for (uint64_t i = 0; i < POOL; i++) {
		assert_false(live_table_find(&table, i * 32, &block));
		assert_true(live_table_find(&copy, i * 32, &block));
		assert_int_equal(block.site, 2);
	}
	assert_false(live_table_put(&table, 0, block, &block));
	assert_true(live_table_unshared_bytes(&copy) > 0);
	live_table_free(&table);
	live_table_free(&copy);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tables_and_their_copies_agree_with_a_plain_array),
		cmocka_unit_test(taking_blocks_copies_nothing_and_leaves_them_to_the_copy),
		cmocka_unit_test(a_heap_that_moves_on_leaves_nothing_behind),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
