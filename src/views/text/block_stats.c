/// Prints the report's section on block sizes, lifetimes and resizing, in all and for the lines that allocate
/// most often.
#include "query/block_stats.h"
#include "base/memory.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

#include <inttypes.h>

enum {
	BAR_COLUMNS = 24,
	FIGURE_COLUMNS = 66,
};

static struct phrase format_size_class(unsigned size_class)
{
	struct phrase phrase;
	uint64_t floor = size_class_floor(size_class);
	if (size_class <= 1)
		snprintf(phrase.text, sizeof phrase.text, "%s", format_size(floor).text);
	else if (size_class <= 10)
		snprintf(phrase.text, sizeof phrase.text, "%" PRIu64 "-%" PRIu64 " B", floor, 2 * floor - 1);
	else
		snprintf(phrase.text, sizeof phrase.text, "%" PRIu64 "-%" PRIu64 " %ciB",
			 floor >> (size_class - 1) / 10 * 10, 2 * floor >> (size_class - 1) / 10 * 10,
			 " KMGTPE"[(size_class - 1) / 10]);
	return phrase;
}

static struct phrase format_lifetime_class(unsigned lifetime_class)
{
	struct phrase phrase = { "never freed" };
	if (lifetime_class != LIFETIME_UNFREED)
		snprintf(phrase.text, sizeof phrase.text, "under %s",
			 format_duration(lifetime_class_floor_ns(lifetime_class + 1)).text);
	return phrase;
}

static void add_count(struct grid *grid, const struct block_stats *stats, uint64_t count)
{
	grid_cell(grid, "%s%s", count && stats->estimated ? "~" : "", count ? format_count(count).text : "");
}

static void print_distribution(const struct report *report, const char *heading,
			       const struct block_stats *stats, const struct amount *classes,
			       struct phrase (*format)(unsigned))
{
	struct page *page = report->page;
	bool is_sized = report->query->profile->resources.items[report->query->resource].sized;
	SCOPED(grid) struct grid grid = { page, "lrrrl" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "%s", heading);
	grid_cell(&grid, "%s", is_sized ? "bytes" : "");
	grid_cell(&grid, "calls");
	grid_cell(&grid, "share");
	for (unsigned i = 0; i < HISTOGRAM_CLASS_COUNT; i++) {
		if (!classes[i].count)
			continue;
		grid_row(&grid, STYLE_PLAIN);
		grid_cell(&grid, "%s", format(i).text);
		grid_cell(&grid, "%s%s", is_sized && stats->estimated ? "~" : "",
			  is_sized ? format_size(classes[i].bytes).text : "");
		add_count(&grid, stats, classes[i].count);
		grid_cell(&grid, "%s", format_share(classes[i].count, stats->all.count).text);
		size_t room = LESSER(grid_room(&grid), BAR_COLUMNS);
		grid_cell(
			&grid, "%.*s",
			(int)LESSER(saturate_u64(share_of(classes[i].count, stats->all.count) * (double)room +
						 0.5),
				    room),
			"########################");
	}
	page_gap(page);
	grid_print(&grid);
}

static void add_place(struct grid *grid, const struct query *query, uint32_t label)
{
	size_t columns = GREATER(grid->page->width - LESSER(grid->page->width, FIGURE_COLUMNS), 24);
	grid_row(grid, STYLE_PLAIN);
	grid_give(grid, grid->rows.count - 1,
		  page_fit_label(grid->page, stacks_label(query->stacks, label), columns));
}

static void add_headings(struct grid *grid, const char *const *headings)
{
	grid_row(grid, STYLE_BOLD);
	for (; *headings; headings++)
		grid_cell(grid, "%s", *headings);
}

static struct block_stats *block_stats_of_heaviest(const struct report *report, struct weighted_rows *places)
{
	keep_heaviest(places, report_limit(report));
	SCOPED(array) struct label_list rows = { 0 };
	ARRAY_EACH(place, places)
		array_add(&rows, place->row);
	return block_stats_of_groups(report->query, GROUP_OWNER, rows.items, rows.count);
}

static void print_places(struct report *report, const struct block_stats *whole)
{
	struct query calls = query_with_metric(report->query, &metric_calls);
	calls.window = window_whole(calls.profile);
	SCOPED(groups) struct groups *groups = groups_new(&calls, GROUP_OWNER, report_limit(report));
	SCOPED(array) struct weighted_rows places = { 0 };
	ARRAY_EACH(group, &groups->top)
		array_add(&places, { group->value.amount.count, group->row });
	SCOPED(memory) struct block_stats *stats = block_stats_of_heaviest(report, &places);

	SCOPED(grid) struct grid grid = { report->page, "lr" };
	add_headings(&grid, (const char *[]){ "Typical blocks of the busiest places", "calls", "size",
					      "lifetime", whole->by_size[0].count ? "0 bytes" : "",
					      whole->freed_elsewhere.count ? "freed elsewhere" : "", NULL });
	for (size_t i = 0; i < places.count; i++) {
		add_place(&grid, report->query, places.items[i].row);
		add_count(&grid, &stats[i], stats[i].all.count);
		grid_cell(&grid, "%s", format_size_class(block_stats_median(stats[i].by_size)).text);
		grid_cell(&grid, "%s", format_lifetime_class(block_stats_median(stats[i].by_lifetime)).text);
		add_count(&grid, &stats[i], stats[i].by_size[0].count);
		add_count(&grid, &stats[i], stats[i].freed_elsewhere.count);
	}
	page_gap(report->page);
	grid_print(&grid);
}

static void print_resizing(struct report *report)
{
	const struct query *query = report->query;
	SCOPED(memory) struct resizing_totals *totals = resizing_of_groups(query, GROUP_OWNER);
	SCOPED(array) struct weighted_rows places = { 0 };
	for (uint32_t row = 0; row < group_count(query, GROUP_OWNER); row++)
		if (totals[row].count)
			array_add(&places, { totals[row].count, row });
	// Among samples, both ends of a step are seldom seen.
	if (!places.count || query->has_estimates)
		return;
	SCOPED(memory) struct block_stats *stats = block_stats_of_heaviest(report, &places);

	SCOPED(grid) struct grid grid = { report->page, "lr" };
	add_headings(&grid, (const char *[]){ "Who resized most often", "reallocs", "buffers", "mean growth",
					      "moved", "copied", NULL });
	for (size_t i = 0; i < places.count; i++) {
		const struct resizing_totals *resizing = &stats[i].resizing;
		add_place(&grid, query, places.items[i].row);
		grid_cell(&grid, "%s", format_count(resizing->count).text);
		grid_cell(&grid, "%s", format_count(block_stats_chain_count(&stats[i])).text);
		grid_cell(&grid, "%s", format_size(resizing->grown_bytes / resizing->count).text);
		grid_cell(&grid, "%s", format_count(resizing->moved_count).text);
		grid_cell(&grid, "%s", format_size(resizing->copied_bytes).text);
	}
	page_gap(report->page);
	grid_print(&grid);
}

void print_block_stats(struct report *report)
{
	const struct query *query = report->query;
	// They are not kept by time, so beside a window they would mislead.
	if (query->window.given && !report->options.sections.count)
		return;
	SCOPED(memory)
	struct block_stats *whole = block_stats_of_groups(query, GROUP_ALL, (uint32_t[]){ 0 }, 1);
	if (!whole->all.count)
		return;
	if (query->profile->resources.items[query->resource].sized)
		print_distribution(report, "Sizes in the whole run", whole, whole->by_size,
				   format_size_class);
	print_distribution(report, "Lifetimes in the whole run", whole, whole->by_lifetime,
			   format_lifetime_class);
	if (query->profile->resources.items[query->resource].sized)
		print_places(report, whole);
	print_resizing(report);
}
