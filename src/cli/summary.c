/// Prints the summary at the end of a recording.
#include "cli/summary.h"

#include "base/memory.h"
#include "base/quote.h"
#include "cli/selectors.h"
#include "profile/schema.h"
#include "views/http/page.h"
#include "views/text/report.h"

#include <errno.h>
#include <sys/stat.h>

enum {
	SUMMARY_ROWS = 6
};

static void print_saved(struct page *page, const char *path, const struct stat *status)
{
	SCOPED(memory) char *newest = NULL;
	SCOPED(error) struct error *none_here = profile_choose(NULL, &newest);
	struct stat other;
	bool implied = !none_here && stat(newest, &other) == 0 && other.st_dev == status->st_dev &&
		       other.st_ino == status->st_ino;
	SCOPED(memory) char *quoted = shell_quote(implied ? newest : path);
	page_print(page, STYLE_PLAIN, "Saved %s (%s). Next: ", quoted,
		   format_size((uint64_t)status->st_size).text);
	page_print(page, STYLE_BOLD, "heaptally %s%s%s", web_is_built() ? "view" : "report",
		   implied ? "" : " ", implied ? "" : quoted);
	page_end_line(page);
}

struct error *summary_print_file(const char *path, FILE *out)
{
	struct stat status;
	if (stat(path, &status) != 0)
		return error_from_errno(errno, "cannot open %s", path);
	if (!S_ISREG(status.st_mode))
		return error_new("there is no summary, because %s cannot be read back", path);

	const struct selection selection = { 0 };
	SCOPED(analysis) struct analysis *analysis = NULL;
	SCOPED(query) struct query *query = NULL;
	TRY(analysis_open(path, selection_parts(&selection, true) | PART_HISTOGRAM | PART_CELLS, NULL,
			  &analysis));
	TRY(query_new(analysis, &selection, &query));

	struct page page = page_open(out, 0);
	summary_print(
		&(struct report){ &page, query, &selection, { .top = SUMMARY_ROWS, .is_alone = true } });
	print_saved(&page, path, &status);
	return NULL;
}
