/// `sp-rtrace-pagemap`: the pages of each writable area, from the attachments of the module `pagemap`.
#include "base/memory.h"
#include "compat/rtrace/commands.h"
#include "compat/rtrace/page_files.h"
#include "compat/rtrace/text_writer.h"
#include "compat/rtrace/tool.h"
#include "open/lines.h"
#include "open/rtrace/live.h"
#include "open/rtrace/source.h"

#include <getopt.h>
#include <inttypes.h>
#include <string.h>

static const char help[] =
	"Usage: sp-rtrace-pagemap [OPTIONS] -i TRACE\n\n"
	"  -i, --in FILE; -o, --out FILE\n"
	"  -p, --pages          a letter for each page: ' ' clean zeroes, . clean, 0 dirty zeroes, # dirty,\n"
	"                       Z swapped zeroes, S swapped\n"
	"  -d, --density        the tenths of each page that leaks hold; # for all\n"
	"  -c, --count          how often each page is mapped\n"
	"  -s, --summary        only each area's totals\n"
	"  -T, --top N; -B, --bottom N   each area's highest and lowest leaks\n\n"
	"These choose areas, and without a report they filter the trace:\n"
	"  -N, --filter-name TEXT; -A, --filter-address HEX; -P, --filter-page LETTERS (as in page-types)\n";

static const struct option long_options[] = {
	{ "in", 1, NULL, 'i' },
	{ "out", 1, NULL, 'o' },
	{ "pages", 0, NULL, 'p' },
	{ "density", 0, NULL, 'd' },
	{ "count", 0, NULL, 'c' },
	{ "summary", 0, NULL, 's' },
	{ "top", 1, NULL, 'T' },
	{ "bottom", 1, NULL, 'B' },
	{ "filter-name", 1, NULL, 'N' },
	{ "filter-address", 1, NULL, 'A' },
	{ "filter-page", 1, NULL, 'P' },
	{ "help", 0, NULL, 'h' },
	{ 0 },
};

/// The letter of each bit of /proc/kpageflags.
static const char flag_letters[] = "LERUDlASWIBMasbHTGuXnx";

enum {
	ROW_PAGES = 64
};

struct area {
	uint64_t start, end;
	char *name;
	ARRAY(struct page_record) pages;
};

struct page_report {
	const char *input, *output, *name;
	char map; ///< The letter of the option, or 0.
	bool is_summary;
	uint64_t top, bottom, address, flags;
	ARRAY(struct area) areas; ///< The chosen ones.
	FILE *out;
};

static void drop_page_report(struct page_report *report)
{
	ARRAY_EACH(area, &report->areas) {
		free(area->name);
		array_free(&area->pages);
	}
	array_free(&report->areas);
	drop_file(&report->out);
}

static struct error *set_option(struct page_report *report, int letter, char **argv)
{
	switch (letter) {
	case 'i':
		report->input = optarg;
		return NULL;
	case 'o':
		report->output = optarg;
		return NULL;
	case 'p':
	case 'd':
	case 'c':
		if (report->map && report->map != letter)
			tool_warn_idle(report->map, "only the last kind of map is drawn");
		report->map = (char)letter;
		return NULL;
	case 's':
		report->is_summary = true;
		return NULL;
	case 'T':
		return tool_number("--top", optarg, 10, &report->top);
	case 'B':
		return tool_number("--bottom", optarg, 10, &report->bottom);
	case 'N':
		report->name = optarg;
		return NULL;
	case 'A':
		return tool_number("--filter-address", optarg, 16, &report->address);
	case 'P':
		for (const char *flag = optarg; *flag; flag++) {
			if (!strchr(flag_letters, *flag))
				return error_new("'%c' is not a page's flag; choose among %s", *flag,
						 flag_letters);
			report->flags |= UINT64_C(1) << (strchr(flag_letters, *flag) - flag_letters);
		}
		return NULL;
	default:
		return tool_bad_option(letter, argv);
	}
}

/// Attachments lie beside the trace.
static struct error *open_attachment(const struct trace *trace, const char *input, const char *name,
				     FILE **out)
{
	ARRAY_EACH(attachment, &trace->attachments) {
		if (strcmp(attachment->name, name) != 0)
			continue;
		int length = input && *attachment->path != '/' ? (int)(basename(input) - input) : 0;
		SCOPED(memory)
		char *path = string_format("%.*s%s", length, length ? input : "", attachment->path);
		return input_open(path, out);
	}
	return error_new("the trace has no attachment '%s'; record it with sp-rtrace -e memory:pagemap",
			 name);
}

static char *find_area_name(FILE *maps, uint64_t start)
{
	SCOPED(array) struct buffer room = { 0 };
	rewind(maps);
	for (const char *name; (name = line_read(maps, &room));) {
		if (strtoull(name, NULL, 16) != start)
			continue;
		for (int field = 0; field < 5; field++) {
			name += strcspn(name, " ");
			name += strspn(name, " ");
		}
		return string_copy(name);
	}
	return string_copy("");
}

static struct error *read_areas(struct page_report *report, const struct trace *trace)
{
	SCOPED(file) FILE *maps = NULL;
	SCOPED(file) FILE *pages = NULL;
	TRY(open_attachment(trace, report->input, MAPS_ATTACHMENT, &maps));
	TRY(open_attachment(trace, report->input, PAGES_ATTACHMENT, &pages));
	for (struct page_file_area head; fread(&head, sizeof head, 1, pages) == 1;) {
		size_t count = head.record_bytes / sizeof(struct page_record);
		SCOPED(memory) char *name = find_area_name(maps, head.start);
		if (!count || (report->name && !strstr(name, report->name)) ||
		    (report->address && (report->address < head.start || report->address >= head.end))) {
			fseeko(pages, head.record_bytes, SEEK_CUR);
			continue;
		}
		size_t row = array_add(&report->areas, { head.start, head.end, TAKE(name) });
		struct area *area = &report->areas.items[row];
		for (struct page_record page;
		     area->pages.count < count && fread(&page, sizeof page, 1, pages) == 1;)
			array_add(&area->pages, page);
		if (area->pages.count < count || head.end <= head.start || (head.end - head.start) % count)
			return error_new("the attachment '" PAGES_ATTACHMENT
					 "' is damaged, or is not from a 64-bit system");
	}
	return NULL;
}

static uint64_t page_bytes_of(const struct area *area)
{
	return (area->end - area->start) / area->pages.count;
}

static char page_letter(const struct page_report *report, const struct page_record *page, uint64_t held,
			uint64_t page_bytes)
{
	bool is_zero = page->info & PAGE_INFO_ZERO;
	if (report->map == 'd')
		return held >= page_bytes ? '#' : held ? (char)('0' + held * 10 / page_bytes) : ' ';
	if (report->map == 'c')
		return page->map_count > 9 ? '#' : page->map_count ? (char)('0' + page->map_count) : ' ';
	return (page->info & PAGE_INFO_SWAPPED ? "SZ" : page->flags & PAGE_FLAG_DIRTY ? "#0" : ". ")[is_zero];
}

static void print_area(const struct page_report *report, const struct area *area,
		       const struct live_set *leaks)
{
	uint64_t page_bytes = page_bytes_of(area), leaked_bytes = 0, dirty_count = 0, swapped_count = 0;
	SCOPED(memory) uint64_t *held = NEW_ARRAY(uint64_t, area->pages.count);
	SCOPED(array) ARRAY(const struct trace_event *) blocks = { 0 };
	ARRAY_EACH(entry, &leaks->entries) {
		const struct trace_event *block = entry->data;
		if (block->id < area->start || block->id >= area->end)
			continue;
		array_add(&blocks, block);
		leaked_bytes += block->size;
		uint64_t at = block->id - area->start, end = at + LESSER(block->size, area->end - block->id);
		for (; at < end; at += page_bytes - at % page_bytes)
			held[at / page_bytes] += LESSER(end - at, page_bytes - at % page_bytes);
	}
	ARRAY_EACH(page, &area->pages) {
		dirty_count += (page->flags & PAGE_FLAG_DIRTY) != 0;
		swapped_count += page->info & PAGE_INFO_SWAPPED;
	}
	fprintf(report->out,
		"%" PRIx64 "-%" PRIx64 " %s: %zu pages, %" PRIu64 " dirty, %" PRIu64
		" swapped, %zu blocks of %" PRIu64 " bytes\n",
		area->start, area->end, *area->name ? area->name : "[anonymous]", area->pages.count,
		dirty_count, swapped_count, blocks.count, leaked_bytes);
	for (size_t i = 0; report->map && !report->is_summary && i < area->pages.count; i++) {
		if (i % ROW_PAGES == 0)
			fprintf(report->out, "%" PRIx64 " |", area->start + i * page_bytes);
		fputc(page_letter(report, &area->pages.items[i], held[i], page_bytes), report->out);
		fputs((i + 1) % ROW_PAGES == 0 || i + 1 == area->pages.count ? "|\n" : "", report->out);
	}
	for (size_t i = 0; i < blocks.count; i++)
		if (i < report->bottom || blocks.count - i <= report->top)
			text_write_event(leaks->trace, blocks.items[i], report->out);
}

static bool is_chosen(const struct page_report *report, uint64_t address)
{
	ARRAY_EACH(area, &report->areas)
		if (address >= area->start && address < area->end)
			return (area->pages.items[(address - area->start) / page_bytes_of(area)].flags &
				report->flags) == report->flags;
	return false;
}

static struct error *filter_trace(struct page_report *report)
{
	SCOPED(trace_reader) struct trace_reader *reader = NULL;
	TRY(trace_reader_open(report->input, &reader));
	const struct trace *trace = trace_reader_tables(reader);
	TRY(read_areas(report, trace));
	TRY(output_open(report->output, report->input, &report->out));
	text_write_tables(trace, report->out);
	for (struct trace_event event; trace_reader_next(reader, &event);)
		if (is_chosen(report, event.id))
			text_write_event(trace, &event, report->out);
	return trace_reader_check(reader);
}

static struct error *print_areas(struct page_report *report)
{
	SCOPED(trace_leaks) struct trace_leaks leaks = { 0 };
	TRY(trace_leaks_read(report->input, &leaks));
	trace_leaks_sort_blocks(&leaks);
	TRY(read_areas(report, leaks.set.trace));
	TRY(output_open(report->output, report->input, &report->out));
	ARRAY_EACH(area, &report->areas)
		print_area(report, area, &leaks.set);
	return NULL;
}

static struct error *report_pages(int argc, char **argv)
{
	SCOPED(page_report) struct page_report report = { 0 };
	for (int letter;
	     (letter = getopt_long(argc, argv, ":i:o:pdcsT:B:N:A:P:h", long_options, NULL)) != -1;) {
		if (letter == 'h')
			return tool_help(help);
		TRY(set_option(&report, letter, argv));
	}
	if (optind < argc)
		return error_new("'%s' is not an option; name a trace with -i", argv[optind]);
	TRY(report.map || report.is_summary || report.top || report.bottom ? print_areas(&report)
									   : filter_trace(&report));
	return stream_check(report.out, report.output ? report.output : "the output");
}

int rtrace_pagemap_main(int argc, char **argv)
{
	return tool_finish(report_pages(argc, argv));
}
