/// Names, wrappers, recursion, rankings and trees.
#include "query/ranking.h"
#include "query/tree.h"
#include "sketch.h"

static void assert_folded(const struct analysis *analysis, struct export_options options,
			  const char *expected)
{
	SCOPED(memory) char *text = sketch_folded(analysis, options);
	assert_string_equal(text, expected);
}

TEST(every_kind_of_frame_has_a_name)
{
	struct profile *profile = sketch_new();
	sketch_site(profile, "main@1|outer@5+inner@9", 60);
	sketch_site(profile, "main@2|outer@6+inner@9", 40);
	sketch_site(profile, "!|f<[u8; 4]>\n\xff", 8);
	sketch_site(profile, "main@1|*", 4);
	sketch_site(profile, "", 1);
	array_add(&profile->modules, { profile_intern(profile, "/lib/libfoo.so") });
	uint32_t frame = (uint32_t)array_add(&profile->frames, { .module = 1, .address = 0x1234 });
	uint32_t node = sketch_call(profile, 0, frame);
	sketch_site(profile, "", 2)->node = node;
	SCOPED(analysis) struct analysis *analysis = analysis_new(profile, NULL);

	assert_folded(analysis, (struct export_options){ 0 },
		      "[no stack] 1\nmain;outer;inner 100\nmain;[small stacks] 4\n"
		      "[truncated];f<[u8, 4]>\\x0a\\xff 8\nlibfoo.so+0x1234 2\n");
	SCOPED(memory) char *lines = sketch_folded(analysis, (struct export_options){ .lines = true });
	assert_contains(lines, "main (/src/a.c:2);outer (/src/a.c:6);inner (/src/a.c:9) 40\n");
}

static void assert_owner(const char *stack, const char *expected)
{
	struct profile *profile = sketch_new();
	sketch_site(profile, stack, 1);
	struct stack_options options = { .alloc_functions = WORDS("pool_*", "Arena::get") };
	SCOPED(analysis) struct analysis *analysis = analysis_new(profile, &options);
	assert_string_equal(stacks_label(analysis->stacks, stacks_owner(analysis->stacks, 1))->name,
			    expected);
}

TEST(a_site_is_named_by_the_users_own_frame)
{
	assert_owner("main|load+std::vector<int>::push_back|std::allocator<int>::allocate|operator new[]",
		     "load");
	assert_owner("main|app::load|alloc::raw_vec::RawVec<T,A>::grow_one+alloc::alloc::alloc", "app::load");
	assert_owner("app::load|<alloc::string::String as core::clone::Clone>::clone", "app::load");
	assert_owner("<app::Tree as core::clone::Clone>::clone", "<app::Tree as core::clone::Clone>::clone");
	assert_owner("main|load|xstrdup|xmalloc.part.0", "load");
	assert_owner("main|list_resize|PyMem_Realloc|_PyObject_Malloc", "list_resize");
	assert_owner("main|std::sort<It>|compare|strdup", "compare");
	assert_owner("main|load|pool_take|Arena<char>::get", "load");
	assert_owner("main|visit<std::string>", "visit<std::string>");
	assert_owner("main|test_malloc_failure", "test_malloc_failure");
	assert_owner("main|xmalloc_user|malloc_stats_of", "malloc_stats_of");
	assert_owner("_start|__libc_start_main|_IO_file_doallocate", "_IO_file_doallocate");
}

TEST(a_stripped_library_is_named_by_its_exported_function)
{
	struct profile *profile = sketch_new();
	array_add(&profile->modules, { profile_intern(profile, "/lib/libdb.so.0") });
	uint32_t inside = (uint32_t)array_add(&profile->frames, { .module = 1, .address = 0x10 });
	uint32_t exported = sketch_stack(profile, "main|db_insert");
	profile->frames.items[profile->nodes.items[exported].frame].module = 1;
	sketch_site(profile, "", 1)->node =
		sketch_call(profile, sketch_call(profile, exported, inside), inside);
	sketch_site(profile, "", 1)->node = sketch_call(profile, sketch_stack(profile, "main"), inside);
	SCOPED(analysis) struct analysis *analysis = analysis_new(profile, NULL);
	assert_folded(analysis, (struct export_options){ .fold_wrappers = true },
		      "main;libdb.so.0+0x10 1\nmain;db_insert 1\n");
}

TEST(recursion_folds_to_the_latest_call)
{
	struct profile *profile = sketch_new();
	sketch_site(profile, "main|eval@1|call|eval@2+call|eval@3|new_list", 4);
	sketch_site(profile, "main|eval@3|new_list", 2);
	sketch_site(profile, "main|eval@1|call", 1);
	struct stack_options options = { .fold_recursion = true };
	SCOPED(analysis) struct analysis *analysis = analysis_new(profile, &options);
	assert_folded(analysis, (struct export_options){ 0 }, "main;eval;new_list 6\nmain;eval;call 1\n");
	assert_total(analysis, 5, .focus = WORDS("call"));
}

TEST(a_ranking_names_callers_that_have_over_half)
{
	struct profile *profile = sketch_new();
	sketch_site(profile, "main|load|std::for_each|grow@7|grow@7|xmalloc", 70);
	sketch_site(profile, "main|save|grow@7", 30);
	sketch_site(profile, "a|copy@9", 5);
	sketch_site(profile, "b|copy@9", 5);
	sketch_site(profile, "main|grow@8", 1);
	SCOPED(analysis) struct analysis *analysis = analysis_new(profile, NULL);
	SCOPED(query) struct query *query = sketch_query(analysis, (struct selection){ 0 });
	SCOPED(ranking) struct ranking *ranking = ranking_new(query, 2);

	assert_int_equal(ranking->places->top.items[0].value.amount.bytes, 100);
	assert_string_equal(stacks_label(query->stacks, ranking->callers[0].labels[0])->name, "load");
	assert_string_equal(stacks_label(query->stacks, ranking->callers[0].labels[1])->name, "main");
	assert_int_equal(ranking->callers[1].labels[0], LABEL_NONE);
	assert_true(ranking->callers[1].several);
	assert_int_equal(ranking->places->rest_count, 1);
	assert_int_equal(ranking->places->total.amount.bytes, 111);
}

/// Whether a site's stack, read in the tree's direction, starts with the path to `row`.
static bool passes(const struct query *query, const struct tree_options *options, const struct tree *tree,
		   uint32_t row, uint32_t site)
{
	const struct stacks *stacks = query->stacks;
	SCOPED(array) struct label_list labels = { 0 };
	stacks_expand(stacks, stacks_end(stacks, stacks_node_of(stacks, site), options->fold_wrappers),
		      &labels);
	for (; row; row = tree->nodes.items[row].parent) {
		const struct tree_node *node = &tree->nodes.items[row];
		if (node->depth > labels.count)
			return false;
		uint32_t label =
			labels.items[options->bottom_up ? labels.count - node->depth : node->depth - 1];
		if ((options->lines ? label : stacks_label(stacks, label)->function) != node->label)
			return false;
	}
	return true;
}

static void check_tree(const struct query *query, const struct tree_options *options)
{
	SCOPED(tree) struct tree *tree = tree_new(query, options);
	double least = options->threshold * (double)query_total(query).amount.bytes;
	for (uint32_t row = 0; row < tree->nodes.count; row++) {
		const struct tree_node *node = &tree->nodes.items[row];
		if (node->joined_count) {
			assert_true((double)node->total.amount.bytes < least * node->joined_count);
			continue;
		}
		uint64_t bytes = 0, in_children = 0;
		ARRAY_EACH(site, &query->sites)
			bytes += passes(query, options, tree, row, *site) ? query_site_weight(query, *site)
									  : 0;
		for (uint32_t child = row + 1; child < node->end; child = tree->nodes.items[child].end)
			in_children += tree->nodes.items[child].total.amount.bytes;
		assert_int_equal(node->total.amount.bytes, bytes);
		assert_int_equal(node->self.amount.bytes + in_children, bytes);
		assert_true((double)bytes >= least);
	}
}

TEST(trees_agree_with_a_plain_count_of_random_stacks)
{
	static const char *const frames[] = {
		"a@1", "a@2", "b", "a@1+b", "b+xmalloc", "xmalloc", "c+std::f+std::g"
	};
	uint64_t seed = 7;
	for (unsigned round = 0; round < 256; round++) {
		struct profile *profile = sketch_new();
		for (int site = 0; site < 40; site++) {
			char stack[256] = "", *end = stack;
			for (uint64_t depth = random_below(&seed, 6); depth; depth--)
				end = stpcpy(stpcpy(end, frames[random_below(&seed, LENGTH(frames))]),
					     depth > 1 ? "|" : "");
			sketch_site(profile, stack, random_below(&seed, 50));
		}
		struct stack_options naming = { .fold_recursion = round & 1 };
		SCOPED(analysis) struct analysis *analysis = analysis_new(profile, &naming);
		SCOPED(query) struct query *query = sketch_query(analysis, (struct selection){ 0 });
		check_tree(query, &(struct tree_options){ .bottom_up = round & 2,
							  .lines = round & 4,
							  .fold_wrappers = round & 8,
							  .threshold = round & 16 ? 0.04 : 0,
							  .max_depth = round & 32 ? 3 : 0 });
	}
}

TEST(a_very_deep_stack_overflows_nothing)
{
	enum {
		DEPTH = 300000
	};
	struct profile *profile = sketch_new();
	struct site *site = sketch_site(profile, "descend", 1);
	for (int depth = 1; depth < DEPTH; depth++)
		site->node = sketch_call(profile, site->node, 1);
	SCOPED(analysis) struct analysis *analysis = analysis_new(profile, NULL);
	SCOPED(query) struct query *query = sketch_query(analysis, (struct selection){ 0 });
	for (int bottom_up = 0; bottom_up < 2; bottom_up++) {
		SCOPED(tree)
		struct tree *tree = tree_new(query, &(struct tree_options){ .bottom_up = bottom_up });
		assert_int_equal(tree->nodes.count, DEPTH + 1);
	}
	SCOPED(memory) char *text = sketch_folded(analysis, (struct export_options){ 0 });
	assert_int_equal(strlen(text), DEPTH * strlen("descend;") + strlen("1\n"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_kind_of_frame_has_a_name),
		cmocka_unit_test(a_site_is_named_by_the_users_own_frame),
		cmocka_unit_test(a_stripped_library_is_named_by_its_exported_function),
		cmocka_unit_test(recursion_folds_to_the_latest_call),
		cmocka_unit_test(a_ranking_names_callers_that_have_over_half),
		cmocka_unit_test(trees_agree_with_a_plain_count_of_random_stacks),
		cmocka_unit_test(a_very_deep_stack_overflows_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
