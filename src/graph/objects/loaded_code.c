/// Opens the files of a process's modules when they are first needed, and looks up symbols and bytes in them.
#include "graph/objects/loaded_code.h"

#include "base/memory.h"
#include "symbols/debug_info.h"
#include "symbols/unwind_table.h"

#include <string.h>

enum {
	/// Beyond this many, the cache starts over before its next process.
	MAX_CACHED_MODULES = 400
};

struct file_segment {
	uint64_t address;
	struct bytes bytes;
};

struct cached_module {
	struct module_files *files;
	struct symbol_table *symbols;
	struct debug_info *debug_info;
	struct unwind_table *unwind_table;
	bool has_tried_unwinding, has_tried_dwarf, has_variables;
	ARRAY(struct file_segment) segments;
	ARRAY(struct data_symbol) variables; ///< Sorted, and none overlaps the next.
	struct map found_rows; ///< From the hash of a name that was looked for, to one more than its row.
	ARRAY(uint64_t) found_addresses;
	struct module_notes notes;
};

struct module_cache {
	struct search_path search;
	ARRAY(struct cached_module *) by_row;
	size_t count;
};

struct module_cache *module_cache_new(const struct search_path *search)
{
	struct module_cache *cache = NEW(struct module_cache);
	cache->search = (struct search_path){ search->debug_dirs, search->sysroot };
	return cache;
}

static void cached_module_free(struct cached_module *module)
{
	if (!module)
		return;
	if (module->notes.free)
		module->notes.free(module->notes.state);
	unwind_table_free(module->unwind_table);
	debug_info_free(module->debug_info);
	symbol_table_free(module->symbols);
	module_files_free(module->files);
	array_free(&module->segments);
	array_free(&module->variables);
	array_free(&module->found_addresses);
	map_free(&module->found_rows);
	free(module);
}

static void empty_cache(struct module_cache *cache)
{
	ARRAY_EACH(module, &cache->by_row)
		cached_module_free(*module);
	array_free(&cache->by_row);
	cache->count = 0;
}

void module_cache_free(struct module_cache *cache)
{
	if (cache)
		empty_cache(cache);
	free(cache);
}

static struct cached_module *cached_module_of(struct module_cache *cache, uint32_t row)
{
	if (row >= cache->by_row.count)
		array_extend(&cache->by_row, row + 1 - cache->by_row.count);
	struct cached_module **module = &cache->by_row.items[row];
	if (!*module) {
		*module = NEW(struct cached_module);
		cache->count++;
	}
	return *module;
}

static int compare_starts(const void *left, const void *right)
{
	return COMPARE(((const struct loaded_module *)left)->start,
		       ((const struct loaded_module *)right)->start);
}

struct loaded_code loaded_code_new(struct module_cache *cache, const struct profile *profile,
				   const struct stopped_process *stopped)
{
	bool is_stale = cache->count > GREATER((size_t)MAX_CACHED_MODULES, 2 * stopped->placements.count);
	ARRAY_EACH(module, &cache->by_row)
		is_stale |= *module && (*module)->files && module_files_changed((*module)->files);
	if (is_stale)
		empty_cache(cache);
	struct loaded_code code = { .profile = profile, .cache = cache };
	ARRAY_EACH(placement, &stopped->placements)
		if (!placement->is_agent && placement->module && placement->module < profile->modules.count)
			array_add(&code.modules,
				  { placement->start, placement->end, placement->bias, placement->module,
				    profile_text(profile, profile->modules.items[placement->module].path),
				    cached_module_of(cache, placement->module) });
	array_sort(&code.modules, compare_starts);
	return code;
}

void drop_loaded_code(struct loaded_code *code)
{
	ARRAY_EACH(module, &code->modules)
		if (module->cached->files)
			module_files_release_pages(module->cached->files);
	array_free(&code->modules);
}

static void list_segments(struct cached_module *module)
{
	Elf *elf = module->files->binary ? module->files->binary->elf : NULL;
	size_t count = 0, file_bytes = 0;
	const char *file = elf ? elf_rawfile(elf, &file_bytes) : NULL;
	if (!file || elf_getphdrnum(elf, &count) != 0)
		return;
	GElf_Phdr header;
	for (int i = 0; i < (int)LESSER(count, 256u) && gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_offset < file_bytes)
			array_add(&module->segments,
				  { header.p_vaddr,
				    { (const uint8_t *)file + header.p_offset,
				      LESSER(header.p_filesz, file_bytes - header.p_offset) } });
}

struct module_files *loaded_module_files(const struct loaded_code *code, const struct loaded_module *module)
{
	struct cached_module *cached = module->cached;
	if (!cached->files) {
		cached->files = module_files_open(code->profile, &code->profile->modules.items[module->row],
						  &code->cache->search);
		cached->symbols = symbol_table_new(cached->files);
		list_segments(cached);
	}
	return cached->files;
}

struct symbol_table *loaded_module_symbols(const struct loaded_code *code, const struct loaded_module *module)
{
	loaded_module_files(code, module);
	return module->cached->symbols;
}

Dwarf *loaded_module_dwarf(const struct loaded_code *code, const struct loaded_module *module)
{
	struct cached_module *cached = module->cached;
	struct module_files *files = loaded_module_files(code, module);
	if (!cached->has_tried_dwarf && module_files_dwarf(files) && !files->lacks_shared)
		error_free(debug_info_open(files, cached->symbols, &cached->debug_info));
	cached->has_tried_dwarf = true;
	return cached->debug_info ? debug_info_dwarf(cached->debug_info) : NULL;
}

struct unwind_table *loaded_module_unwind_table(const struct loaded_code *code,
						const struct loaded_module *module)
{
	struct cached_module *cached = module->cached;
	if (!cached->has_tried_unwinding) {
		// The table needs files of its own, since it hides the sections that it does not read.
		SCOPED(module_files)
		struct module_files *files = module_files_open(
			code->profile, &code->profile->modules.items[module->row], &code->cache->search);
		cached->unwind_table = files->binary ? unwind_table_new(TAKE(files)) : NULL;
	}
	cached->has_tried_unwinding = true;
	return cached->unwind_table;
}

struct module_notes *loaded_module_notes(const struct loaded_module *module)
{
	return &module->cached->notes;
}

const struct loaded_module *loaded_code_at(const struct loaded_code *code, uint64_t address)
{
	size_t low = 0, high = code->modules.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (code->modules.items[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low < code->modules.count && code->modules.items[low].start <= address
		       ? &code->modules.items[low]
		       : NULL;
}

uint64_t loaded_module_symbol(const struct loaded_code *code, const struct loaded_module *module,
			      const char *name)
{
	struct cached_module *cached = module->cached;
	uint64_t key = hash_text(0, name);
	if (!map_get(&cached->found_rows, key))
		map_put(&cached->found_rows, key,
			1 + (uint32_t)array_add(
				    &cached->found_addresses,
				    symbol_table_address(loaded_module_symbols(code, module), name)));
	uint64_t address = cached->found_addresses.items[map_get(&cached->found_rows, key) - 1];
	return address ? address + module->bias : 0;
}

const struct loaded_module *loaded_code_definer(const struct loaded_code *code, const char *name)
{
	ARRAY_EACH(module, &code->modules)
		if (loaded_module_symbol(code, module, name))
			return module;
	return NULL;
}

uint64_t loaded_code_symbol(const struct loaded_code *code, const char *name)
{
	const struct loaded_module *module = loaded_code_definer(code, name);
	return module ? loaded_module_symbol(code, module, name) : 0;
}

static void add_variable(void *context, struct data_symbol symbol)
{
	if (!symbol.is_thread_local)
		array_add(&((struct cached_module *)context)->variables, symbol);
}

/// Of two aliases, people know the one with fewer underscores.
static int compare_variables(const void *left, const void *right)
{
	const struct data_symbol *a = left, *b = right;
	return a->address != b->address ? COMPARE(a->address, b->address)
	       : a->size != b->size     ? COMPARE(b->size, a->size)
					: COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
}

static void list_variables(struct cached_module *module)
{
	symbol_table_each_variable(module->symbols, add_variable, module);
	array_sort(&module->variables, compare_variables);
	size_t count = 0;
	uint64_t end = 0;
	ARRAY_EACH(variable, &module->variables) {
		if (variable->address < end || !variable->size)
			continue;
		end = variable->address + variable->size;
		module->variables.items[count++] = *variable;
	}
	module->variables.count = count;
	module->has_variables = true;
}

bool loaded_code_variable_at(const struct loaded_code *code, uint64_t address, struct data_symbol *out)
{
	const struct loaded_module *module = loaded_code_at(code, address);
	if (!module)
		return false;
	struct cached_module *cached = module->cached;
	loaded_module_files(code, module);
	if (!cached->has_variables)
		list_variables(cached);
	size_t low = 0, high = cached->variables.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (cached->variables.items[middle].address > address - module->bias)
			high = middle;
		else
			low = middle + 1;
	}
	if (!low)
		return false;
	*out = cached->variables.items[low - 1];
	out->address += module->bias;
	return address - out->address < out->size;
}

struct bytes loaded_code_bytes(const struct loaded_code *code, uint64_t address)
{
	const struct loaded_module *module = loaded_code_at(code, address);
	if (!module)
		return (struct bytes){ 0 };
	loaded_module_files(code, module);
	ARRAY_EACH(segment, &module->cached->segments) {
		uint64_t offset = address - module->bias - segment->address;
		if (offset < segment->bytes.size)
			return (struct bytes){ segment->bytes.start + offset, segment->bytes.size - offset };
	}
	return (struct bytes){ 0 };
}
