/// `rtrace-allocmap` and `sp-rtrace-allocmap`: the pages of the heap that leaks hold.
#include "base/memory.h"
#include "compat/rtrace/commands.h"
#include "compat/rtrace/tool.h"
#include "open/lines.h"
#include "open/rtrace/live.h"
#include "open/rtrace/source.h"

#include <getopt.h>
#include <inttypes.h>
#include <string.h>

/// Without a heap status, the heap is taken to end at a gap of this size.
#define MAX_GAP_BYTES (UINT64_C(1) << 30)

enum {
	ROW_PAGES = 64,
	MAX_PAGES = 1 << 26,
};

struct block {
	uint64_t address, size;
	unsigned run;
};

struct heap_map {
	ARRAY(struct block) blocks;
	uint64_t base, top, low, high, keepcost, page_kib; ///< 0 where unknown.
	bool is_single;
};

static void drop_heap_map(struct heap_map *map)
{
	array_free(&map->blocks);
}

static int compare_blocks(const void *a, const void *b)
{
	return COMPARE(((const struct block *)a)->address, ((const struct block *)b)->address);
}

static void guess_bounds(struct heap_map *map)
{
	array_sort(&map->blocks, compare_blocks);
	map->base = map->base ? map->base : map->blocks.items->address;
	uint64_t end = map->base;
	ARRAY_EACH(block, &map->blocks)
		if (block->address >= map->base && block->address < end + MAX_GAP_BYTES)
			end = GREATER(end, block->address + block->size);
	map->top = map->top ? map->top : end;
}

static struct error *draw(struct heap_map *map)
{
	if (!map->blocks.count && !map->top)
		return error_new("there are no blocks to draw");
	if (map->blocks.count)
		guess_bounds(map);
	uint64_t page_bytes = map->page_kib * 1024, first = map->base / page_bytes;
	uint64_t count = map->top / page_bytes + 1 - first, outside_count = 0, used_count = 0;
	if (map->top < map->base || count > MAX_PAGES)
		return error_new("0x%" PRIx64 " to 0x%" PRIx64 " is not a heap of up to %d pages", map->base,
				 map->top, MAX_PAGES);
	SCOPED(memory) char *pages = memset(memory_new(count, 1), '.', count);
	ARRAY_EACH(block, &map->blocks) {
		bool is_inside = block->address >= map->base && block->address <= map->top;
		uint64_t last = (block->address + GREATER(block->size, 1) - 1) / page_bytes - first;
		outside_count += !is_inside;
		for (uint64_t page = block->address / page_bytes - first;
		     is_inside && page <= last && page < count; page++) {
			char letter = map->is_single ? '#' : (char)('0' + LESSER(block->run, 9));
			used_count += pages[page] == '.';
			pages[page] = pages[page] == '.' ? letter : LESSER(pages[page], letter);
		}
	}
	const uint64_t marks[] = { map->top, map->keepcost ? map->top - map->keepcost : 0, map->low,
				   map->high };
	for (size_t i = 0; i < LENGTH(marks); i++)
		if (marks[i] && marks[i] / page_bytes - first < count &&
		    pages[marks[i] / page_bytes - first] == '.')
			pages[marks[i] / page_bytes - first] = "T|<>"[i];
	for (uint64_t page = 0; page < count; page += ROW_PAGES)
		printf("0x%08" PRIx64 " %.*s\n", (first + page) * page_bytes,
		       (int)LESSER(ROW_PAGES, count - page), pages + page);
	printf("\n%" PRIu64 " of %" PRIu64 " pages of %" PRIu64 " KiB hold blocks; %" PRIu64
	       " blocks lie outside the heap.\n"
	       "%s; T heap top, | trim limit, < > lowest and highest block\n",
	       used_count, count, map->page_kib, outside_count,
	       map->is_single ? "A page in use is #" : "A digit is the first run to use the page");
	return NULL;
}

static struct error *map_traces(int argc, char **argv)
{
	if (tool_wants_help(argv))
		return tool_help("Usage: rtrace-allocmap TRACE...\n\nDraws the pages of the heap in which "
				 "the traces' leaks lie.\n");
	SCOPED(heap_map) struct heap_map map = { .page_kib = 4, .is_single = argc == 2 };
	for (int run = 1; run < argc; run++) {
		SCOPED(trace_leaks) struct trace_leaks leaks = { 0 };
		TRY(trace_leaks_read(argv[run], &leaks));
		trace_leaks_sort_blocks(&leaks);
		ARRAY_EACH(entry, &leaks.set.entries) {
			const struct trace_event *event = entry->data;
			array_add(&map.blocks, { event->id, event->size, (unsigned)run });
		}
		// sp-rtrace itself cuts these addresses to 32 bits, so that they cover none of the blocks.
		const uint64_t *status = leaks.set.trace->heap_status;
		if (map.blocks.count && map.blocks.items->address >= status[HEAP_BOTTOM] &&
		    map.blocks.items->address < status[HEAP_TOP])
			map = (struct heap_map){
				map.blocks,          status[HEAP_BOTTOM],  GREATER(map.top, status[HEAP_TOP]),
				status[HEAP_LOWEST], status[HEAP_HIGHEST], status[HEAP_KEEPCOST],
				map.page_kib,        map.is_single
			};
	}
	return argc < 2 ? error_new("rtrace-allocmap takes one trace or more") : draw(&map);
}

int rtrace_allocmap_main(int argc, char **argv)
{
	return tool_finish(map_traces(argc, argv));
}

/// A `# base=` after some blocks starts the next run. Options win over the list's settings.
static struct error *read_list(struct heap_map *map)
{
	const struct heap_map given = *map;
	const struct {
		const char *key;
		uint64_t *field, given;
	} settings[] = { { "base=", &map->base, given.base },
			 { "top=", &map->top, given.top },
			 { "low=", &map->low, given.low },
			 { "high=", &map->high, given.high },
			 { "keepcost=", &map->keepcost, given.keepcost } };
	SCOPED(array) struct buffer room = { 0 };
	unsigned run = 1;
	for (const char *line; (line = line_read(stdin, &room));) {
		const char *size = NULL;
		uint64_t address = 0;
		if ((size = text_parse_frame(line, &address)))
			array_add(&map->blocks, { address, strtoull(size, NULL, 10), run });
		for (size_t i = 0; *line == '#' && i < LENGTH(settings); i++) {
			const char *key = strcasestr(line, settings[i].key);
			if (key && !settings[i].given)
				*settings[i].field = strtoull(key + strlen(settings[i].key), NULL, 0);
			run += key && !i && map->blocks.count;
		}
	}
	return ferror(stdin) ? error_new("cannot read standard input") : NULL;
}

static struct error *map_list(int argc, char **argv)
{
	if (argc == 2 && tool_wants_help(argv))
		return tool_help("Usage: sp-rtrace-allocmap [-s] [-b BASE] [-t TOP] [-l LOW] [-h HIGH] [-k "
				 "KEEPCOST] [-p PAGE_KB]\n\n"
				 "Draws the pages that hold the blocks on standard input, each a line "
				 "'0xADDRESS SIZE'.\n");
	SCOPED(heap_map) struct heap_map map = { .page_kib = 4 };
	static const char letters[] = "btlhkp";
	uint64_t *const fields[] = { &map.base, &map.top, &map.low, &map.high, &map.keepcost, &map.page_kib };
	for (int letter; (letter = getopt(argc, argv, ":sb:t:l:h:k:p:")) != -1;) {
		const char *known = strchr(letters, letter);
		map.is_single |= letter == 's';
		if (known)
			TRY(tool_number("an option's value", optarg, known - letters < 4 ? 16 : 10,
					fields[known - letters]));
		else if (letter != 's')
			return tool_bad_option(letter, argv);
	}
	if (!map.page_kib || map.page_kib > UINT32_MAX)
		return error_new("-p takes the size of a page in KiB, such as 4");
	TRY(read_list(&map));
	return draw(&map);
}

int rtrace_allocmap_list_main(int argc, char **argv)
{
	return tool_finish(map_list(argc, argv));
}
