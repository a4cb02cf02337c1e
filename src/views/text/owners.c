/// Prints the table of who allocated the resident memory: heap blocks, mappings, files and shared memory
/// together.
#include "query/owners.h"

#include "base/memory.h"
#include "query/packages.h"
#include "query/ranking.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

enum {
	FIGURE_COLUMNS = 22,
	LEAST_ROWS = 3, ///< The summary joins rows under 1% of the peak, but for this many.
};

/// Below this, a program is mostly its code, and its heap is of interest however small it is.
#define SMALL_PEAK_BYTES (16 * MIB)

static void add_figures(struct grid *grid, const struct value *resident, uint64_t total_bytes)
{
	grid_cell(grid, "%s", page_reading(grid->page, value_bytes(resident)).text);
	grid_cell(grid, "%s", format_share(resident->amount.bytes, total_bytes).text);
}

/// What is known of the heap's lines at the same moment as the owners. Both are NULL if the profile cannot
/// tell.
struct heap_details {
	struct ranking *ranking;
	struct value *allocated; ///< By label: the full size of the blocks, in RAM or not.
};

static void drop_heap_details(struct heap_details *details)
{
	ranking_free(details->ranking);
	free(details->allocated);
}

static struct heap_details heap_details_of(const struct query *query, size_t limit)
{
	if (query->resource != RESOURCE_HEAP || !query_supports(query, &metric_resident))
		return (struct heap_details){ 0 };
	struct query resident = query_with_metric(query, &metric_resident),
		     full = query_with_metric(query, &metric_asked);
	return (struct heap_details){ ranking_new(&resident, limit), groups_values(&full, GROUP_OWNER) };
}

/// The last column: the library call or the callers through which the memory came, and whatever else
/// qualifies the row.
static char *describe_way(const struct report *report, const struct owner *owner,
			  const struct heap_details *details, size_t room)
{
	SCOPED(memory)
	char *way = owner->label ? package_call_of(report->query->stacks, owner->site) : string_copy("");
	SCOPED(memory) char *remark = string_copy(owner->note);
	if (owner->part == LEDGER_LIVE && details->ranking) {
		struct value *allocated = &details->allocated[owner->label];
		uint64_t resident_bytes = owner->resident.amount.bytes;
		if (allocated->amount.bytes > resident_bytes + GREATER(resident_bytes / 4, MIB)) {
			free(remark);
			remark = string_format("of %s allocated",
					       page_reading(report->page, value_bytes(allocated)).text);
		}
		ARRAY_EACH(place, &details->ranking->places->top) {
			if (*way || *remark || place->row != owner->label || owner->label == LABEL_IMPORTS)
				continue;
			free(way);
			way = fit_callers(
				report,
				&details->ranking->callers[place - details->ranking->places->top.items],
				room);
		}
	}
	SCOPED(memory) char *text = string_format("%s%s%s", way, *way && *remark ? "; " : "", remark);
	return page_cut(report->page, text, room);
}

static size_t count_shown(const struct report *report, const struct owners *owners)
{
	size_t count = LESSER(owners->rows.count, report_limit(report));
	while (report->options.is_alone && count > LEAST_ROWS &&
	       owners->rows.items[count - 1].resident.amount.bytes < owners->total_bytes / 100)
		count--;
	return count + (count + 1 == owners->rows.count); // A row for "1 other" would take the same room.
}

static void print_table(struct report *report, const struct owners *owners, size_t count,
			const struct heap_details *details)
{
	struct page *page = report->page;
	SCOPED(grid) struct grid grid = { page, "lrrl" };
	size_t name_columns = GREATER((page->width - LESSER(FIGURE_COLUMNS, page->width)) / 2, 24);
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "Who allocated it");
	grid_cell(&grid, "RAM");
	grid_cell(&grid, "share");
	for (size_t i = 0; i < count; i++) {
		const struct owner *owner = &owners->rows.items[i];
		grid_row(&grid, STYLE_PLAIN);
		SCOPED(memory)
		char *name = string_format("%s%s", owner->part == LEDGER_FILES && *owner->path ? "file " : "",
					   owner->name);
		grid_give(&grid, i + 1,
			  owner->label
				  ? page_fit_label(page, stacks_label(report->query->stacks, owner->label),
						   name_columns)
				  : page_cut(page, name, name_columns));
		add_figures(&grid, &owner->resident, owners->total_bytes);
	}
	struct value rest = { 0 };
	for (size_t i = count; i < owners->rows.count; i++)
		value_add(&rest, &owners->rows.items[i].resident);
	if (count < owners->rows.count) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "%s",
			  format_counted(owners->rows.count - count, "smaller one", "smaller ones").text);
		add_figures(&grid, &rest, owners->total_bytes);
	}
	size_t room = grid_room(&grid);
	bool any = false;
	for (size_t i = 0; i < count; i++) {
		char *way = describe_way(report, &owners->rows.items[i], details, room);
		any |= *way;
		grid_give(&grid, i + 1, way);
	}
	if (any)
		grid_give(&grid, 0, page_cut(page, "through", room));
	page_gap(page);
	grid_print(&grid);
}

/// Whether the heap's own peak has a largest line that the first `count` owners do not show: one whose blocks
/// were gone by the resident peak, or were never written to, or are small beside the program's code.
static bool heap_peak_tells_more(const struct query *query, const struct owners *owners, size_t count,
				 const struct heap_details *details)
{
	if (query->resource != RESOURCE_HEAP)
		return false;
	SCOPED(groups) struct groups *lines = groups_new(query, GROUP_OWNER, 1);
	if (!lines->top.count || (owners->total_bytes > SMALL_PEAK_BYTES &&
				  lines->top.items->value.amount.bytes < owners->total_bytes / 20))
		return false;
	for (size_t i = 0; details->allocated && i < count; i++)
		if ((owners->rows.items[i].part == LEDGER_LIVE ||
		     owners->rows.items[i].part == LEDGER_RUNTIME_SLACK) &&
		    owners->rows.items[i].label == lines->top.items->row)
			return details->allocated[lines->top.items->row].amount.bytes <
			       lines->top.items->value.amount.bytes / 4 * 3;
	return true;
}

bool print_owners_at_peak(struct report *report)
{
	SCOPED(owners) struct owners *owners = owners_new(report->query);
	size_t count = count_shown(report, owners);
	SCOPED(heap_details) struct heap_details details = heap_details_of(report->query, count);
	if (count)
		print_table(report, owners, count, &details);
	report->listed_owners = true;
	return heap_peak_tells_more(report->query, owners, count, &details);
}

void print_owners(struct report *report)
{
	if (!report->listed_owners)
		print_owners_at_peak(report);
}
