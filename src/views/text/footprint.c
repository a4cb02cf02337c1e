/// Prints the RAM that counts against a job although it is in no process's RSS: the files in RAM that it
/// filled, and the account of its cgroup.
#include "query/footprint.h"
#include "base/memory.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

#define NOTABLE_BYTES (4 * MIB)

enum {
	SUMMARY_FILES = 4,
	MIN_NAME_COLUMNS = 24,
};

static char *describe_maker(const struct report *report, const struct ram_file *file, size_t columns)
{
	const struct query *query = report->query;
	uint32_t maker = ram_file_maker(query, file);
	if (maker)
		return page_fit_label(report->page, stacks_label(query->stacks, maker), columns);
	return page_fit_process(report->page, profile_text(query->profile, file->program), file->pid,
				columns);
}

static void print_files(struct report *report, size_t limit)
{
	struct page *page = report->page;
	const struct profile *profile = report->query->profile;
	size_t count = LESSER(profile->ram_files.count, limit);
	SCOPED(grid) struct grid grid = { page, "lrl" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "Outside the processes");
	grid_cell(&grid, "RAM");
	grid_cell(&grid, "made by");
	uint64_t rest_bytes = profile->footprint.unmapped_bytes;
	size_t columns = GREATER(page->width * 2 / 5, MIN_NAME_COLUMNS);
	for (const struct ram_file *file = profile->ram_files.items; count; file++, count--) {
		if (!file->unmapped_bytes)
			continue;
		SCOPED(memory) char *name = ram_file_text(profile, file);
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, grid.rows.count - 1, page_cut(page, name, columns));
		grid_cell(&grid, "%s", format_size(file->unmapped_bytes).text);
		grid_give(&grid, grid.rows.count - 1, describe_maker(report, file, columns));
		rest_bytes -= LESSER(file->unmapped_bytes, rest_bytes);
	}
	if (rest_bytes > profile->footprint.unmapped_bytes / 100) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "other files");
		grid_cell(&grid, "%s", format_size(rest_bytes).text);
	}
	page_gap(page);
	grid_print(&grid);
}

bool print_footprint_peak(struct report *report)
{
	const struct profile *profile = report->query->profile;
	const struct footprint *footprint = &profile->footprint;
	uint64_t resident_bytes = profile->rss_summary.peak_bytes;
	if (report->has_footprint ||
	    footprint->bytes <= resident_bytes + GREATER(resident_bytes / 20, NOTABLE_BYTES))
		return false;
	SCOPED(memory) char *peak = describe_ram_peak(profile, footprint->bytes, footprint->time);
	SCOPED(memory)
	char *text = string_format("Of that, %s was in shared memory and in files that live in RAM. That "
				   "part shows in no process's size, but counts against a memory limit.",
				   format_size(footprint->unmapped_bytes).text);
	page_gap(report->page);
	page_print(report->page, STYLE_BOLD, "Peak %s", peak);
	page_end_line(report->page);
	page_paragraph(report->page, "", text);
	if (profile->ram_files.count)
		print_files(report, report->options.is_alone ? SUMMARY_FILES : report_limit(report));
	report->has_footprint = true;
	return true;
}

static void print_untraced(struct report *report)
{
	const struct footprint *footprint = &report->query->profile->footprint;
	if (!footprint->untraced_bytes)
		return;
	SCOPED(memory)
	char *text = string_format(
		"The job may have used up to %s more in shared memory or in tmpfs files, such as those in "
		"/dev/shm. The machine's total grew by that much, and it could not be seen whose it was.",
		format_size(footprint->untraced_bytes).text);
	page_gap(report->page);
	page_paragraph(report->page, "", text);
}

static void print_cgroup(struct report *report)
{
	const struct profile *profile = report->query->profile;
	const struct cgroup_account *account = &profile->cgroup_account;
	uint64_t total_bytes = cgroup_account_total(account), limit_bytes = profile->rss_summary.limit_bytes;
	bool is_near = total_bytes - account->cache > limit_bytes / 4 * 3;
	if (!total_bytes || !limit_bytes ||
	    !(is_near || profile->rss_summary.oom_kill_count || !report->options.is_alone))
		return;
	SCOPED(grid) struct grid grid = { report->page, "lr" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "What used the cgroup's limit of %s", format_size(limit_bytes).text);
	grid_cell(&grid, "at %s", format_time(profile, account->time).text);
	for (int part = 0; part < CGROUP_PART_COUNT; part++) {
		if (account->parts[part] <= total_bytes / 100 && part != CGROUP_PROCESSES)
			continue;
		grid_row(&grid, STYLE_PLAIN);
		grid_cell(&grid, "%s", cgroup_part_names[part].text);
		grid_cell(&grid, "%s", format_size(account->parts[part]).text);
		grid_cell(&grid, "%s", format_share(account->parts[part], limit_bytes).text);
	}
	page_gap(report->page);
	grid_print(&grid);
}

void print_footprint(struct report *report)
{
	if (report->query->filtered || report->query->window.given)
		return;
	print_footprint_peak(report);
	print_untraced(report);
	print_cgroup(report);
}
