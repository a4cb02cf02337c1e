/// Draws `heaptally top` with ncurses.
#include "views/top/screen.h"

#include "base/memory.h"
#include "query/groups.h"
#include "query/resident.h"
#include "query/top_rows.h"
#include "views/text/page.h"

#include <locale.h>
#include <ncurses.h>
#include <string.h>

enum {
	FIGURE_COLUMNS = 12,
	LEDGER_CELL_COLUMNS = 38,
	MIN_NAME_COLUMNS = 16,
	KEY_ESCAPE = 27,
	ESCAPE_DELAY_MS = 50,
	BATCH_LINES = 32,
};

static const struct {
	char key;
	const char *heading;
} orders[ORDER_COUNT] = { { 'l', "live" }, { 'g', "growth" }, { 'b', "blocks" }, { 'c', "calls/s" } };

struct screen {
	SCREEN *terminal; ///< NULL for a batch screen.
	int height, width;
	struct page page; ///< For its width and symbols.
	int line; ///< The next to draw.

	const struct query *query;
	const char *state;
	struct top_rows top;
	enum top_order order;
	size_t cursor, first_row;
	/// The place under the cursor, once the user has chosen one. It stays there as the order changes.
	char *chosen;
	bool shows_detail;
	bool shows_inner_frames; ///< Those that the place called, which are mostly a library's.
	int detail_scroll;
};

struct error *screen_new(struct screen **out)
{
	setlocale(LC_CTYPE, "");
	SCREEN *terminal = newterm(NULL, stdout, stdin);
	if (!terminal)
		return error_new("this terminal is not known; check the variable TERM");
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	struct screen *screen = *out = NEW(struct screen);
	*screen = (struct screen){ terminal, .page = page_open(stdout, 0), .state = "waiting" };
	return NULL;
}

struct screen *screen_new_batch(void)
{
	struct screen *screen = NEW(struct screen);
	*screen = (struct screen){ .height = BATCH_LINES, .page = page_open(stdout, 0) };
	screen->width = (int)screen->page.width;
	return screen;
}

void screen_free(struct screen *screen)
{
	if (!screen)
		return;
	if (screen->terminal) {
		endwin();
		delscreen(screen->terminal);
	}
	drop_top_rows(&screen->top);
	free(screen->chosen);
	free(screen);
}

/// Draws the next line, escaped and cut to fit.
static PRINTF(3) void put_line(struct screen *screen, attr_t attributes, const char *format, ...)
{
	int line = screen->line++;
	if (line < 0 || line >= screen->height)
		return;
	va_list arguments;
	va_start(arguments, format);
	SCOPED(memory) char *whole = string_vformat(format, arguments);
	va_end(arguments);
	SCOPED(memory) char *cut = page_cut(&screen->page, whole, (size_t)screen->width), *escaped = NULL;
	if (!screen->terminal) {
		page_print(&screen->page, STYLE_PLAIN, "%s", cut);
		page_end_line(&screen->page);
		return;
	}
	size_t length;
	struct page page = screen->page;
	if (!(page.out = open_memstream(&escaped, &length)))
		return;
	page_print(&page, STYLE_PLAIN, "%s", cut);
	fclose(page.out);
	mvhline(line, 0, ' ', screen->width);
	mvaddstr(line, 0, escaped);
	mvchgat(line, 0, -1, attributes, 0, NULL);
}

static struct phrase format_held(const struct query *query, uint64_t bytes, const char *sign)
{
	struct phrase phrase;
	bool is_sized = query->profile->resources.items[query->resource].sized;
	snprintf(phrase.text, sizeof phrase.text, "%s%s%s", query->has_estimates ? "~" : "", sign,
		 (is_sized ? format_size(bytes) : format_count(bytes)).text);
	return phrase;
}

static struct phrase format_growth(const struct query *query, int64_t bytes)
{
	return bytes ? format_held(query, (uint64_t)llabs(bytes), bytes > 0 ? "+" : "-")
		     : (struct phrase){ "0" };
}

static void draw_ledger(struct screen *screen)
{
	SCOPED(ledger_sum) struct ledger_sum ledgers = { 0 };
	if (!ledger_sum_at_latest(screen->query, &ledgers))
		return;
	put_line(screen, A_NORMAL, "Resident %s in %s, peak %s", format_size(ledgers.total).text,
		 format_counted(ledgers.rows.count, "process", "processes").text,
		 format_size(GREATER(screen->query->profile->rss_summary.peak_bytes, ledgers.total)).text);
	char line[(LEDGER_CELL_COLUMNS + 1) * LEDGER_PART_COUNT];
	size_t length = 0;
	for (int part = 0; part < LEDGER_PART_COUNT; part++) {
		if (!ledgers.sum.parts[part])
			continue;
		if (length && length + LEDGER_CELL_COLUMNS > (size_t)screen->width) {
			put_line(screen, A_NORMAL, "%s", line);
			length = 0;
		}
		SCOPED(memory) char *text = ledger_part_text(screen->query->profile, &ledgers, 1, part);
		bool is_estimate = part == LEDGER_LIVE && ledgers.sum.flags & LEDGER_ESTIMATED;
		length +=
			(size_t)snprintf(line + length, sizeof line - length, "  %-23.23s%c%10.10s  ", text,
					 is_estimate ? '~' : ' ', format_size(ledgers.sum.parts[part]).text);
	}
	if (length)
		put_line(screen, A_NORMAL, "%s", line);
}

static void draw_totals(struct screen *screen)
{
	const struct query *query = screen->query;
	const struct profile *profile = query->profile;
	const struct resource *resource = &profile->resources.items[query->resource];
	const struct top_row *total = &screen->top.total;
	SCOPED(memory)
	char *command = page_fit_command(&screen->page, profile_text(profile, profile->run.command),
					 GREATER((size_t)screen->width / 2, MIN_NAME_COLUMNS));
	put_line(screen, A_BOLD, "heaptally: %s    %s, %s", command, screen->state,
		 format_duration(profile->run.duration_ns).text);
	put_line(screen, A_NORMAL, "%s %s in %s, peak %s, %s calls/s",
		 query->resource ? profile_text(profile, resource->name) : "Heap",
		 format_held(query, total->live.bytes, "").text,
		 format_counted(total->live.count, "block", "blocks").text,
		 format_held(query, resource->peak_bytes, "").text,
		 format_count(total->calls_per_second).text);
	put_line(screen, A_NORMAL, "Growth %s since %s", format_growth(query, total->growth_bytes).text,
		 format_duration(screen->top.baseline_ns).text);
	draw_ledger(screen);
	if (profile->notes.count)
		put_line(screen, A_DIM, "Not seen (1 of %zu): %s", profile->notes.count,
			 profile_text(profile, profile->notes.items[0].text));
	put_line(screen, A_NORMAL, "%s", "");
}

static char *place_text(const struct screen *screen, uint32_t label, size_t columns)
{
	return page_fit_label(&screen->page, stacks_label(screen->query->stacks, label), columns);
}

static void draw_places(struct screen *screen)
{
	const struct query *query = screen->query;
	char headings[ORDER_COUNT * FIGURE_COLUMNS + 1];
	for (size_t i = 0; i < ORDER_COUNT; i++)
		snprintf(headings + i * FIGURE_COLUMNS, FIGURE_COLUMNS + 1, "%*s%s",
			 FIGURE_COLUMNS - (int)strlen(orders[i].heading), i == screen->order ? "*" : "",
			 orders[i].heading);
	put_line(screen, A_BOLD, "%s  place", headings);

	size_t room = (size_t)GREATER(screen->height - 1 - screen->line, 1);
	size_t columns = (size_t)GREATER(screen->width - (int)sizeof headings - 1, MIN_NAME_COLUMNS);
	screen->first_row = LESSER(screen->first_row, screen->cursor);
	screen->first_row =
		screen->cursor < screen->first_row + room ? screen->first_row : screen->cursor + 1 - room;
	for (size_t i = screen->first_row; i < LESSER(screen->top.rows.count, screen->first_row + room);
	     i++) {
		const struct top_row *row = &screen->top.rows.items[i];
		SCOPED(memory) char *place = place_text(screen, row->label, columns);
		put_line(screen, i == screen->cursor ? A_REVERSE : A_NORMAL, "%*s%*s%*s%*s  %s",
			 FIGURE_COLUMNS, format_held(query, row->live.bytes, "").text, FIGURE_COLUMNS,
			 format_growth(query, row->growth_bytes).text, FIGURE_COLUMNS,
			 format_count(row->live.count).text, FIGURE_COLUMNS,
			 format_count(row->calls_per_second).text, place);
	}
}

static void draw_detail(struct screen *screen)
{
	const struct query *query = screen->query;
	SCOPED(array) struct held_stacks stacks = { 0 };
	SCOPED(array) struct label_list labels = { 0 };
	top_rows_stacks(query, screen->top.rows.items[screen->cursor].label, &stacks);
	int skipped = 0;
	for (size_t i = 0; i < stacks.count && screen->line < screen->height - 1; i++) {
		const struct held_stack *stack = &stacks.items[i];
		stacks_expand(query->stacks,
			      stacks_end(query->stacks, stack->node, !screen->shows_inner_frames), &labels);
		if (skipped++ >= screen->detail_scroll)
			put_line(screen, A_BOLD, "Stack %zu of %zu: %s live in %s, %s", i + 1, stacks.count,
				 format_held(query, stack->live.bytes, "").text,
				 format_counted(stack->live.count, "block", "blocks").text,
				 format_counted(stack->calls, "call", "calls").text);
		while (labels.count && screen->line < screen->height - 1) {
			SCOPED(memory)
			char *frame = place_text(screen, labels.items[--labels.count],
						 (size_t)GREATER(screen->width - 2, MIN_NAME_COLUMNS));
			if (skipped++ >= screen->detail_scroll)
				put_line(screen, A_NORMAL, "  %s", frame);
		}
	}
	screen->detail_scroll = LESSER(screen->detail_scroll, GREATER(skipped - 2, 0));
}

static void draw(struct screen *screen)
{
	screen->height = LINES;
	screen->width = COLS;
	erase();
	screen->line = 0;
	screen->shows_detail &= screen->top.rows.count > 0;
	if (!screen->query) {
		put_line(screen, A_BOLD, "heaptally: %s", screen->state);
	} else {
		draw_totals(screen);
		screen->shows_detail ? draw_detail(screen) : draw_places(screen);
	}
	screen->line = screen->height - 1;
	put_line(screen, A_REVERSE, "%s",
		 screen->shows_detail
			 ? "Enter back   Up/Down scroll   a all frames   q quit"
			 : "l live  g growth  b blocks  c calls/s  Enter stacks  z zero growth  q quit");
	refresh();
}

static char *place_key(const struct screen *screen, size_t row)
{
	const struct label *label = stacks_label(screen->query->stacks, screen->top.rows.items[row].label);
	return string_format("%u %s %s", label->line, label->name, label->file);
}

static void sort_places(struct screen *screen)
{
	top_rows_sort(&screen->top, screen->order);
	screen->cursor = 0;
	for (size_t row = 0; screen->chosen && row < screen->top.rows.count; row++) {
		SCOPED(memory) char *key = place_key(screen, row);
		if (strcmp(key, screen->chosen) == 0) {
			screen->cursor = row;
			return;
		}
	}
}

void screen_show(struct screen *screen, const struct query *query)
{
	screen->query = query;
	top_rows_update(&screen->top, query);
	sort_places(screen);
}

void screen_set_state(struct screen *screen, const char *state)
{
	screen->state = state;
}

static void step(struct screen *screen, int lines)
{
	size_t count = screen->top.rows.count;
	if (screen->shows_detail) {
		screen->detail_scroll = GREATER(screen->detail_scroll + lines, 0);
	} else if (count) {
		screen->cursor = LESSER((size_t)GREATER((long)screen->cursor + lines, 0), count - 1);
		free(screen->chosen);
		screen->chosen = place_key(screen, screen->cursor);
	}
}

static void press(struct screen *screen, int key)
{
	for (enum top_order order = ORDER_LIVE; order < ORDER_COUNT; order++) {
		if (key == orders[order].key && !screen->shows_detail) {
			screen->order = order;
			free(TAKE(screen->chosen));
			sort_places(screen);
		}
	}
	if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE)
		step(screen, key == KEY_NPAGE ? screen->height / 2 : 1);
	if (key == KEY_UP || key == 'k' || key == KEY_PPAGE)
		step(screen, key == KEY_PPAGE ? -screen->height / 2 : -1);
	if (key == '\n' || key == KEY_ENTER || key == KEY_ESCAPE) {
		step(screen, 0);
		screen->shows_detail = key != KEY_ESCAPE && !screen->shows_detail;
		screen->detail_scroll = 0;
	}
	screen->shows_inner_frames ^= key == 'a';
	if (key == 'z' && screen->query) {
		top_rows_rebase(&screen->top, screen->query);
		sort_places(screen);
	}
}

bool screen_refresh(struct screen *screen)
{
	for (int key; (key = getch()) != ERR; press(screen, key))
		if (key == 'q')
			return false;
	draw(screen);
	return true;
}

void screen_print(struct screen *screen)
{
	screen->line = 0;
	draw_totals(screen);
	draw_places(screen);
	page_end_line(&screen->page);
}
