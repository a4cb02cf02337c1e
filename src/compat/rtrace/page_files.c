/// Writes the files of mappings and page states that go with an sp-rtrace trace.
#include "compat/rtrace/page_files.h"

#include "base/memory.h"
#include "compat/rtrace/binary_writer.h"
#include "compat/rtrace/tool.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
	MAX_AREA_PAGES = 1 << 24 ///< Larger areas are reservations, whose records would fill the disk.
};

static const struct page_record records[PAGE_STATE_COUNT] = {
	[PAGE_STATE_ABSENT] = { PAGE_INFO_ZERO },
	[PAGE_STATE_WRITTEN] = { PAGE_INFO_IN_RAM, .flags = PAGE_FLAG_DIRTY | PAGE_FLAG_ANONYMOUS,
				 .map_count = 1 },
	[PAGE_STATE_ZEROED] = { PAGE_INFO_IN_RAM | PAGE_INFO_ZERO,
				.flags = PAGE_FLAG_DIRTY | PAGE_FLAG_ANONYMOUS, .map_count = 1 },
	[PAGE_STATE_FORKED] = { PAGE_INFO_IN_RAM, .flags = PAGE_FLAG_DIRTY | PAGE_FLAG_ANONYMOUS,
				.map_count = 2 },
	[PAGE_STATE_FILE] = { PAGE_INFO_IN_RAM, .map_count = 1 },
	[PAGE_STATE_SWAPPED] = { PAGE_INFO_SWAPPED },
};

static struct error *attach(const char *name, int32_t pid, const char *folder, FILE *trace, FILE **out)
{
	for (unsigned number = 0;; number++) {
		SCOPED(memory) char *path = string_format("%s/%d-pagemap-%s-%u", folder, pid, name, number);
		if ((*out = fopen(path, "wxe"))) {
			binary_write_attachment(&(struct trace_attachment){ name, basename(path) }, trace);
			return NULL;
		}
		if (errno != EEXIST)
			return error_from_errno(errno, "cannot create %s", path);
	}
}

/// `*span` moves on through the profile's spans.
static void write_pages(const struct profile *profile, const struct page_area *area, size_t *span, FILE *out)
{
	uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE), count = area->bytes / page_bytes;
	if (!strchr(profile_text(profile, area->permissions), 'w') || count > MAX_AREA_PAGES)
		return;
	struct page_file_area head = { area->start, area->start + area->bytes,
				       (uint32_t)(count * sizeof *records) };
	fwrite(&head, sizeof head, 1, out);
	size_t row = (size_t)(area - profile->page_areas.items), span_count = profile->page_spans.count;
	const struct page_span *spans = profile->page_spans.items;
	for (uint64_t offset = 0; offset < area->bytes; offset += page_bytes) {
		while (*span < span_count &&
		       (spans[*span].area < row ||
			(spans[*span].area == row && spans[*span].offset + spans[*span].bytes <= offset)))
			++*span;
		bool is_known =
			*span < span_count && spans[*span].area == row && spans[*span].offset <= offset;
		fwrite_unlocked(&records[is_known ? spans[*span].state : PAGE_STATE_ABSENT], sizeof *records,
				1, out);
	}
}

struct error *page_files_attach(const struct profile *profile, int32_t pid, const char *folder, FILE *trace)
{
	const struct page_dump *latest = NULL;
	ARRAY_EACH(survey, &profile->page_dumps)
		if (survey->pid == pid && (!latest || survey->time >= latest->time))
			latest = survey;
	if (!latest)
		return NULL;
	SCOPED(file) FILE *maps = NULL;
	SCOPED(file) FILE *pages = NULL;
	TRY(attach(MAPS_ATTACHMENT, pid, folder, trace, &maps));
	TRY(attach(PAGES_ATTACHMENT, pid, folder, trace, &pages));
	size_t span = 0;
	ARRAY_EACH(area, &profile->page_areas) {
		if (area->dump != latest - profile->page_dumps.items || !area->bytes)
			continue;
		fprintf(maps, "%08" PRIx64 "-%08" PRIx64 " %s 00000000 00:00 0 %s\n", area->start,
			area->start + area->bytes, profile_text(profile, area->permissions),
			profile_text(profile, area->name));
		write_pages(profile, area, &span, pages);
	}
	TRY(stream_check(maps, folder));
	return stream_check(pages, folder);
}
