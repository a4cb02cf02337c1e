/// Looks up kernel addresses in a list of symbols in the form of /proc/kallsyms.
#include "open/perf/kernel_names.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"

/// The list has no sizes. Further than this from a symbol lies code that it does not cover.
#define MAX_FUNCTION_BYTES (128 * KIB)
#define MAX_LIST_BYTES (128 * MIB)

struct symbol {
	uint64_t address;
	const char *name;
	bool is_code, is_in_module;
};

struct symbol_list {
	char *text;
	ARRAY(struct symbol) symbols;
	uint64_t shift; ///< What a recorded address lacks to be one of this list, which may be of another
			///< boot.
};

static void drop_symbol_list(struct symbol_list *list)
{
	free(TAKE(list->text));
	array_free(&list->symbols);
}

/// Of the names for one address, the last in the list counts.
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;
	return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->name, b->name);
}

/// False unless it has the symbol that tells where the kernel was loaded. Hidden addresses read as 0.
static bool load(struct symbol_list *list, const char *path, const char *anchor, uint64_t anchor_address)
{
	drop_symbol_list(list);
	SCOPED(error) struct error *err = file_read(path, MAX_LIST_BYTES, &list->text, NULL);
	bool has_anchor = false;
	for (char *rest = list->text, *line; !err && (line = strsep(&rest, "\n"));) {
		uint64_t address = strtoull(line, &line, 16);
		if (!address || strnlen(line, 4) < 4)
			continue;
		char *module = line + 3, *name = strsep(&module, "\t");
		bool is_code = strchr("tTwW", line[1]) && strcmp(name, "_etext") != 0;
		array_add(&list->symbols, { address, name, is_code, module != NULL });
		if (strcmp(name, anchor) == 0) {
			has_anchor = true;
			list->shift = address - anchor_address;
		}
	}
	array_sort(&list->symbols, compare_symbols);
	return has_anchor;
}

static const char *name_at(const struct symbol_list *list, uint64_t address)
{
	size_t low = 0, high = list->symbols.count;
	address += list->shift;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (list->symbols.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	const struct symbol *symbol = low ? &list->symbols.items[low - 1] : NULL;
	// After another boot, modules have moved by other distances than the kernel.
	bool fits = symbol && symbol->is_code && address - symbol->address < MAX_FUNCTION_BYTES &&
		    !(symbol->is_in_module && list->shift);
	return fits ? symbol->name : "";
}

void perf_kernel_resolve(struct import *import, const struct perf_kernel *kernel, uint32_t module,
			 bool is_our_kernel)
{
	struct profile *profile = import->profile;
	const char *anchor = profile_text(profile, kernel->symbol);
	uint64_t address = kernel->symbol_address;
	SCOPED(symbol_list) struct symbol_list list = { 0 };
	SCOPED(memory) char *cached = perf_cache_path(profile_text(profile, kernel->build_id), "kallsyms");
	if (!address || !((is_our_kernel && load(&list, "/proc/kallsyms", anchor, address) && !list.shift) ||
			  load(&list, cached, anchor, address))) {
		profile_note(
			profile, "kernel_names", 0,
			"Frames in the kernel show as addresses: its symbols were hidden, or are neither in "
			"/proc/kallsyms nor in perf's cache.");
		return;
	}
	profile->modules.items[module].names = NAMES_SYMBOLS;
	ROWS_EACH(frame, &profile->frames)
		if (frame->module == module)
			frame->place = import_place(
				import, &(struct imported_frame){ name_at(&list, frame->address), "" }, 0);
}
