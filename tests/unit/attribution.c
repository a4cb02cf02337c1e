#include "unit.h"

#include "base/units.h"
#include "measure/spans.h"

enum {
	SITE_COUNT = 40,
	SPAN_COUNT = 12,
	PAGE_BYTES = 4096,
	BORN_US = 10,
};

#define FIRST_ADDRESS (UINT64_C(1) << 32)
#define SPAN_BYTES (3 * MIB)

/// A made-up process.
struct subject {
	struct live_table blocks;
	struct resident_pages pages;
	struct spans spans;
	struct address_ranges pools;
};

static void add_blocks(struct subject *subject, uint64_t *seed, uint64_t start, uint64_t end)
{
	for (uint64_t at = start + 16;;) {
		uint64_t size = random_below(seed, random_below(seed, 200) ? 200 : 40000);
		if (at + size >= end)
			return;
		struct block block = { size, random_below(seed, 8 * (uint64_t)BORN_US),
				       1 + (uint32_t)random_below(seed, SITE_COUNT - 1) };
		if (random_below(seed, 4))
			assert_false(live_table_put(&subject->blocks, at, block, &block));
		at += (size + 8 + random_below(seed, 24)) / 16 * 16 + 16 * (uint64_t)(size < 8);
	}
}

static void make_subject(struct subject *subject, uint64_t *seed)
{
	static const enum span_kind kinds[] = { SPAN_MAIN_HEAP, SPAN_ARENA, SPAN_OTHER_HEAP, SPAN_MAPPING };
	const uint64_t end = FIRST_ADDRESS + SPAN_COUNT * SPAN_BYTES;
	array_add(&subject->pages.areas,
		  { FIRST_ADDRESS, end, .readable = true, .writable = true, .name = "" });
	subject->pages.forked_share = 0.5;
	for (uint64_t at = FIRST_ADDRESS; at < end; at += SPAN_BYTES) {
		enum span_kind kind = kinds[random_below(seed, LENGTH(kinds))];
		array_add(&subject->spans,
			  { at, at + SPAN_BYTES, kind, .name = kind == SPAN_MAPPING ? NULL : "allocator" });
		if (random_below(seed, 2))
			array_add(&subject->pools, { at + MIB / 2, at + MIB + random_below(seed, MIB) });
		add_blocks(subject, seed, at, at + SPAN_BYTES);
	}
	for (uint64_t at = FIRST_ADDRESS, next; at < end; at = next) {
		next = LESSER(at + PAGE_BYTES * (1 + random_below(seed, 40)), end);
		if (random_below(seed, 8))
			array_add(&subject->pages.anonymous,
				  { at, next, random_below(seed, 4) ? PAGE_PRIVATE : PAGE_FORKED });
	}
}

static void assert_same(const struct attribution *found, const struct attribution *expected)
{
	assert_memory_equal(found->ledger.parts, expected->ledger.parts, sizeof expected->ledger.parts);
	assert_int_equal(found->ledger.returnable, expected->ledger.returnable);
	assert_int_equal(found->site_rss_rows.count, expected->site_rss_rows.count);
	assert_memory_equal(found->site_rss_rows.items, expected->site_rss_rows.items,
			    expected->site_rss_rows.count * sizeof *expected->site_rss_rows.items);
	assert_int_equal(found->tiles.count, expected->tiles.count);
	for (size_t i = 0; i < expected->tiles.count; i++) {
		const struct tile *a = &found->tiles.items[i], *b = &expected->tiles.items[i];
		assert_true(a->used_bytes == b->used_bytes && a->kept_bytes == b->kept_bytes);
		assert_true(a->block_count == b->block_count && a->site == b->site &&
			    a->pinned_bytes == b->pinned_bytes && a->block_bytes == b->block_bytes);
	}
}

/// With a table of sampled sites, even an empty one, every block takes the general path.
TEST(packed_blocks_count_as_they_would_one_by_one)
{
	static const uint32_t no_samples[SITE_COUNT];
	for (uint64_t round = 0, seed = 1; round < 8; round++) {
		struct subject subject = { 0 };
		make_subject(&subject, &seed);
		struct attribution_input input = { &subject.pages,
						   &subject.blocks,
						   .site_count = SITE_COUNT,
						   .born_us = BORN_US,
						   .collected_us = { round % 3 * 2 * BORN_US },
						   .pools = subject.pools,
						   .known_spans = &subject.spans,
						   .gaps_unknown = round == 5 };
		SCOPED(attribution) struct attribution *found = attribution_new(&input, round % 2);
		input.sample_bytes = no_samples;
		SCOPED(attribution) struct attribution *expected = attribution_new(&input, round % 2);
		assert_true(expected->ledger.parts[LEDGER_OVERHEAD] && expected->ledger.parts[LEDGER_LIVE]);
		assert_same(found, expected);
		live_table_free(&subject.blocks);
		drop_resident_pages(&subject.pages);
		array_free(&subject.spans);
		array_free(&subject.pools);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(packed_blocks_count_as_they_would_one_by_one) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
