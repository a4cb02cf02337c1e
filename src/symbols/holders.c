/// Names the global variables that a leak scan found to hold blocks.
#include "symbols/holders.h"

#include "base/memory.h"
#include "symbols/demangle.h"
#include "symbols/fault_guard.h"
#include "symbols/symbol_table.h"

#include <string.h>

struct wanted {
	struct holder *holder;
	const char *symbol;
};

/// The holders of one module, by address.
struct wanted_span {
	struct wanted *first, *end;
};

static void offer_symbol(void *context, struct data_symbol symbol)
{
	const struct wanted_span *span = context;
	struct wanted *low = span->first, *high = span->end;
	while (low < high) {
		struct wanted *middle = low + (high - low) / 2;
		if (middle->holder->address < symbol.address)
			low = middle + 1;
		else
			high = middle;
	}
	// Of two aliases, people know the one with fewer underscores.
	for (; !symbol.is_thread_local && low < span->end &&
	       low->holder->address - symbol.address < symbol.size;
	     low++)
		if (!low->symbol || strspn(symbol.name, "_") < strspn(low->symbol, "_"))
			low->symbol = symbol.name;
}

static void name_module(struct profile *profile, struct wanted_span span, const struct search_path *search)
{
	SCOPED(module_files)
	struct module_files *files =
		module_files_open(profile, &profile->modules.items[span.first->holder->module], search);
	SCOPED(symbol_table) struct symbol_table *symbols = symbol_table_new(files);
	symbol_table_each_variable(symbols, offer_symbol, &span);
	for (struct wanted *wanted = span.first; wanted < span.end; wanted++) {
		enum language language;
		SCOPED(memory)
		char *name = wanted->symbol ? demangle_symbol(wanted->symbol, &language) : NULL;
		if (name && !fault_guard_tripped())
			wanted->holder->name = profile_intern(profile, name);
	}
}

static int compare_places(const void *left, const void *right)
{
	const struct holder *a = ((const struct wanted *)left)->holder,
			    *b = ((const struct wanted *)right)->holder;
	return a->module != b->module ? COMPARE(a->module, b->module) : COMPARE(a->address, b->address);
}

void holders_resolve(struct profile *profile, const struct search_path *search)
{
	SCOPED(array) ARRAY(struct wanted) all = { 0 };
	ROWS_EACH(holder, &profile->holders)
		if (holder->kind == HOLDER_GLOBAL && holder->module && holder->address)
			array_add(&all, { holder });
	array_sort(&all, compare_places);
	for (size_t first = 0, end = 0; first < all.count; first = end) {
		while (end < all.count && all.items[end].holder->module == all.items[first].holder->module)
			end++;
		fault_guard_begin();
		name_module(profile, (struct wanted_span){ all.items + first, all.items + end }, search);
		fault_guard_end();
	}
}
