/// Looks up functions and variables in ELF symbol tables.
#include "symbols/symbol_table.h"

#include "base/memory.h"
#include "symbols/demangle.h"

#include <string.h>
#include <xxhash.h>

struct symbol {
	const char *name;
	uint64_t start, size;
	bool is_local;
};

struct section {
	Elf_Data *symbols;
	size_t count;
	struct bytes names; ///< Ends with a NUL.
	Elf *elf;
	Elf_Data *far_indexes; ///< The symbols' sections, where those are too many for 16 bits. May be NULL.
};

struct symbol_table {
	ARRAY(struct section) sections;
	/// The rest is built for the first symbol_table_public_name(). The maps hold indexes plus 1.
	bool has_aliases;
	ARRAY(struct symbol) unmangled;
	struct map by_name, best_by_start;
};

static Elf_Data *find_far_indexes(Elf *elf, Elf_Scn *symbols)
{
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB_SHNDX &&
		    header.sh_link == elf_ndxscn(symbols))
			return elf_getdata(section, NULL);
	return NULL;
}

static void add_section(struct symbol_table *table, Elf *elf, Elf_Scn *section, Elf_Data *names)
{
	Elf_Data *symbols = elf_getdata(section, NULL);
	if (!symbols || !symbols->d_buf || !names || !names->d_buf)
		return;
	const uint8_t *last = memrchr(names->d_buf, 0, names->d_size);
	if (last)
		array_add(&table->sections,
			  { symbols,
			    symbols->d_size / gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT),
			    { names->d_buf, (size_t)(last - (const uint8_t *)names->d_buf) + 1 },
			    elf,
			    find_far_indexes(elf, section) });
}

static void add_sections(struct symbol_table *table, const struct elf_file *file)
{
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			add_section(table, file->elf, section,
				    elf_getdata(elf_getscn(file->elf, header.sh_link), NULL));
}

struct symbol_table *symbol_table_new(const struct module_files *files)
{
	struct symbol_table *table = NEW(struct symbol_table);
	add_sections(table, files->binary);
	add_sections(table, files->separate);
	add_sections(table, files->embedded);
	return table;
}

void symbol_table_free(struct symbol_table *table)
{
	if (!table)
		return;
	array_free(&table->sections);
	array_free(&table->unmangled);
	map_free(&table->by_name);
	map_free(&table->best_by_start);
	free(table);
}

/// False for data, imports, and labels without a size. Assembly functions often have no type.
static bool read_function(const struct section *section, size_t index, struct symbol *out)
{
	GElf_Sym symbol;
	if (!gelf_getsym(section->symbols, (int)index, &symbol) || !symbol.st_size ||
	    symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS || !symbol.st_name ||
	    symbol.st_name >= section->names.size)
		return false;
	*out = (struct symbol){ (const char *)section->names.start + symbol.st_name, symbol.st_value,
				symbol.st_size, GELF_ST_BIND(symbol.st_info) == STB_LOCAL };
	int type = GELF_ST_TYPE(symbol.st_info);
	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
}

/// The innermost symbol wins. Among aliases, the one that people call: strdup, not __GI___strdup.
static bool is_better(const struct symbol *a, const struct symbol *b)
{
	if (a->start != b->start)
		return a->start > b->start;
	if (a->is_local != b->is_local)
		return b->is_local;
	int order = COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
	if (!order)
		order = COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@"));
	return (order ? order : strcmp(a->name, b->name)) < 0;
}

void symbol_table_resolve(const struct symbol_table *table, struct batch *batch, struct string_pool *strings)
{
	// The addresses are sorted already, so the symbols need not be.
	SCOPED(memory) struct symbol *best = NEW_ARRAY(struct symbol, batch->count);
	ARRAY_EACH(section, &table->sections) {
		for (size_t i = 0; i < section->count; i++) {
			struct symbol symbol;
			if (!read_function(section, i, &symbol))
				continue;
			BATCH_EACH(item, batch, symbol.start, symbol.start + symbol.size) {
				struct symbol *held = &best[item - batch->items];
				if (!held->name || is_better(&symbol, held))
					*held = symbol;
			}
		}
	}

	for (size_t i = 0; i < batch->count; i++) {
		struct place *place = &batch->items[i].place;
		if (i && best[i].name == best[i - 1].name) {
			*place = batch->items[i - 1].place;
		} else if (best[i].name) {
			enum language language;
			SCOPED(memory) char *name = demangle_symbol(best[i].name, &language);
			place->function = string_pool_intern(strings, name);
			place->language = language;
		}
	}
}

static uint64_t name_key(const char *name)
{
	return XXH3_64bits(name, strlen(name));
}

static void index_aliases(struct symbol_table *table)
{
	ARRAY_EACH(section, &table->sections) {
		for (size_t i = 0; i < section->count; i++) {
			struct symbol symbol;
			if (!read_function(section, i, &symbol) || strncmp(symbol.name, "_Z", 2) == 0)
				continue;
			uint32_t number = (uint32_t)array_add(&table->unmangled, symbol) + 1;
			if (*symbol.name == '_')
				map_put(&table->by_name, name_key(symbol.name), number);
			uint32_t best = map_get(&table->best_by_start, symbol.start);
			if (!best || is_better(&symbol, &table->unmangled.items[best - 1]))
				map_put(&table->best_by_start, symbol.start, number);
		}
	}
	table->has_aliases = true;
}

const char *symbol_table_public_name(struct symbol_table *table, const char *name)
{
	if (*name != '_')
		return NULL;
	if (!table->has_aliases)
		index_aliases(table);
	uint32_t number = map_get(&table->by_name, name_key(name));
	if (!number)
		return NULL;
	uint32_t best = map_get(&table->best_by_start, table->unmangled.items[number - 1].start);
	return table->unmangled.items[best - 1].name;
}

uint64_t symbol_table_address(const struct symbol_table *table, const char *name)
{
	ARRAY_EACH(section, &table->sections) {
		GElf_Sym symbol;
		for (size_t i = 0; i < section->count && gelf_getsym(section->symbols, (int)i, &symbol); i++)
			if (symbol.st_shndx != SHN_UNDEF && symbol.st_name < section->names.size &&
			    strcmp((const char *)section->names.start + symbol.st_name, name) == 0)
				return symbol.st_value;
	}
	return 0;
}

void symbol_table_each_variable(const struct symbol_table *table,
				void (*visit)(void *context, struct data_symbol symbol), void *context)
{
	ARRAY_EACH(section, &table->sections) {
		for (size_t i = 0; i < section->count; i++) {
			GElf_Sym symbol;
			Elf32_Word far_index = 0;
			GElf_Shdr home;
			if (!gelf_getsymshndx(section->symbols, section->far_indexes, (int)i, &symbol,
					      &far_index))
				continue;
			int type = GELF_ST_TYPE(symbol.st_info);
			size_t index = symbol.st_shndx < SHN_LORESERVE ? symbol.st_shndx : far_index;
			if ((type == STT_OBJECT || type == STT_TLS) && symbol.st_name < section->names.size &&
			    gelf_getshdr(elf_getscn(section->elf, index), &home) && home.sh_flags & SHF_WRITE)
				visit(context, (struct data_symbol){
						       (const char *)section->names.start + symbol.st_name,
						       symbol.st_value, symbol.st_size, type == STT_TLS });
		}
	}
}
