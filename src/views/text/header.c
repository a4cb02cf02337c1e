/// Prints the first lines of a report: the command, how it ended, and the selectors in force.
#include "base/memory.h"
#include "base/quote.h"
#include "views/text/sections.h"

#include <signal.h>
#include <string.h>

/// Names the signals by which a lack of memory usually ends a program, as a shell's status encodes them.
static const char *explain_status(int32_t status)
{
	switch (status - 128) {
	case SIGKILL:
		return " (SIGKILL)";
	case SIGSEGV:
		return " (SIGSEGV)";
	case SIGABRT:
		return " (SIGABRT)";
	case SIGBUS:
		return " (SIGBUS)";
	default:
		return "";
	}
}

static char *describe_outcome(const struct profile *profile)
{
	if (profile->run.inspected)
		return describe_inspection(profile);
	uint64_t count = 0;
	ROWS_EACH(process, &profile->processes)
		count += GREATER(process->merged_count, 1);

	if (!profile->run.duration_ns && profile->resources.items[RESOURCE_HEAP].missing)
		return string_copy("");
	int32_t status = profile->run.exit;
	SCOPED(memory)
	char *exit = status == EXIT_UNKNOWN ? string_copy("")
					    : string_format("exit %d%s, ", status, explain_status(status));
	return string_format("%s%s%s%s", exit, format_duration(profile->run.duration_ns).text,
			     count > 1 ? ", " : "",
			     count > 1 ? format_counted(count, "process", "processes").text : "");
}

static void print_words(struct page *page, const char *option, const struct text_list *words)
{
	ARRAY_EACH(word, words) {
		SCOPED(memory) char *quoted = shell_quote(*word);
		page_print(page, STYLE_PLAIN, " --%s %s", option, quoted);
	}
}

static void print_selection(struct page *page, const struct selection *selection)
{
	page_print(page, STYLE_PLAIN, "Only what matches");
	print_words(page, "process", &selection->processes);
	print_words(page, "rank", &selection->ranks);
	print_words(page, "thread", &selection->threads);
	print_words(page, "context", &selection->contexts);
	print_words(page, "focus", &selection->focus);
	print_words(page, "ignore", &selection->ignore);
	page_end_line(page);
}

void print_header(struct report *report)
{
	static const char lead[] = "heaptally: ", gutter[] = "    ";
	struct page *page = report->page;
	const struct profile *profile = report->query->profile;
	SCOPED(memory) char *outcome = describe_outcome(profile);
	size_t used = strlen(lead) + strlen(gutter) + strlen(outcome);
	const char *whole = profile_text(profile, profile->run.command);
	size_t room = GREATER(page->width, used + 12) - used;
	SCOPED(memory)
	char *command =
		page_measure(page, whole) <= room ? string_copy(whole) : page_fit_command(page, whole, room);

	page_print(page, STYLE_BOLD, "%s%s", lead, command);
	page_print(page, STYLE_PLAIN, "%s%s", *outcome ? gutter : "", outcome);
	page_end_line(page);
	if (report->query->filtered)
		print_selection(page, report->selection);
}
