/// Packs random rows, and reads them back by site.
#include "unit.h"

#include "base/scope.h"
#include "profile/profile.h"

TEST(every_site_gets_its_rows_back)
{
	enum {
		SITES = 300
	};
	uint64_t seed = 1;
	SCOPED(array) ARRAY(struct cell) cells = { 0 };
	for (uint32_t site = 1; site < SITES; site++) {
		for (uint64_t count = random_below(&seed, 4); count--;) {
			struct cell *cell = array_extend(&cells, 1);
			cell->site = site;
			cell->died = (uint16_t)random_below(&seed, 2);
			cell->bytes = random_next(&seed) >> random_below(&seed, 64);
		}
	}
	struct packed_rows *packed = packed_rows_new(*(struct any_array *)&cells, sizeof(struct cell), SITES);
	size_t next = 0;
	for (uint32_t site = 0; site < SITES; site++) {
		struct any_array rows = packed_rows_of(packed, site);
		assert_in_range(next + rows.count, 0, cells.count);
		if (rows.count)
			assert_memory_equal(rows.items, cells.items + next, rows.count * sizeof(struct cell));
		next += rows.count;
		assert_true(next == cells.count || cells.items[next].site > site);
	}
	assert_int_equal(next, cells.count);
	packed_rows_free(packed);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_site_gets_its_rows_back) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
