/// Decodes the DWARF line table of one compilation unit.
#include "symbols/line_table.h"

#include "base/memory.h"
#include "base/varint.h"

#include <dwarf.h>
#include <string.h>

/// Reading past the end gives zeros and sets `failed`.
struct cursor {
	const uint8_t *at, *end;
	bool failed;
};

/// A directory or a file.
struct entry {
	const char *name;
	uint64_t directory;
	text_id path; ///< 0 until it is asked for.
};

struct entries {
	struct entry *items;
	size_t count, capacity;
};

struct line_table {
	const struct line_sections *sections;
	struct string_pool *strings;
	struct entries directories, files;
	struct cursor program;
	const uint8_t *operand_counts; ///< By standard opcode, from 1.
	uint8_t offset_size, instruction_size, line_range, opcode_base;
	int8_t line_base;
};

struct row {
	uint64_t address, file;
	uint32_t line;
};

/// The state of the line program.
struct machine {
	struct row now, previous;
	bool in_sequence, discarded;
	size_t next; ///< The first item of the batch that is not below the previous row.
};

static const uint8_t *skip(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;
	if (size > (uint64_t)(cursor->end - start)) {
		cursor->at = cursor->end;
		cursor->failed = true;
		return NULL;
	}
	cursor->at += size;
	return start;
}

/// The next `size` bytes, as a cursor of their own.
static struct cursor split(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = skip(cursor, size);
	return (struct cursor){ start ? start : cursor->at, cursor->at, !start };
}

static uint64_t read_fixed(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = skip(cursor, size);
	uint64_t value = 0;
	for (size_t i = 0; bytes && i < LESSER(size, sizeof value); i++)
		value |= (uint64_t)bytes[i] << 8 * i;
	return value;
}

static uint64_t read_unsigned(struct cursor *cursor)
{
	uint64_t value = 0;
	cursor->failed |= !varint_get(&cursor->at, cursor->end, &value);
	return value;
}

/// In two's complement.
static uint64_t read_signed(struct cursor *cursor)
{
	const uint8_t *start = cursor->at;
	uint64_t value = read_unsigned(cursor);
	size_t bits = 7 * (size_t)(cursor->at - start);
	return bits && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

static const char *read_string(struct cursor *cursor)
{
	size_t length = strnlen((const char *)cursor->at, (size_t)(cursor->end - cursor->at));
	const uint8_t *text = skip(cursor, length + 1);
	return text ? (const char *)text : "";
}

static const char *string_at(struct bytes section, uint64_t offset)
{
	if (offset >= section.size)
		return "";
	return read_string(&(struct cursor){ section.start + offset, section.start + section.size });
}

/// Reads one field of a DWARF 5 entry.
static void read_field(const struct line_table *table, struct cursor *header, uint64_t content, uint64_t form,
		       struct entry *entry)
{
	const char *text = "";
	uint64_t number = 0;
	switch (form) {
	case DW_FORM_string:
		text = read_string(header);
		break;
	case DW_FORM_strp:
		text = string_at(table->sections->strings, read_fixed(header, table->offset_size));
		break;
	case DW_FORM_line_strp:
		text = string_at(table->sections->line_strings, read_fixed(header, table->offset_size));
		break;
	case DW_FORM_udata:
		number = read_unsigned(header);
		break;
	case DW_FORM_data1:
		number = read_fixed(header, 1);
		break;
	case DW_FORM_data2:
		number = read_fixed(header, 2);
		break;
	case DW_FORM_data4:
		skip(header, 4);
		break;
	case DW_FORM_data8:
		skip(header, 8);
		break;
	case DW_FORM_data16:
		skip(header, 16);
		break;
	case DW_FORM_block:
		skip(header, read_unsigned(header));
		break;
	default:
		header->failed = true;
	}
	if (content == DW_LNCT_path)
		entry->name = text;
	else if (content == DW_LNCT_directory_index)
		entry->directory = number;
}

static void read_entries(const struct line_table *table, struct cursor *header, struct entries *entries)
{
	uint64_t contents[UINT8_MAX], forms[UINT8_MAX];
	size_t field_count = read_fixed(header, 1);
	for (size_t i = 0; i < field_count; i++) {
		contents[i] = read_unsigned(header);
		forms[i] = read_unsigned(header);
	}
	for (uint64_t left = read_unsigned(header); left && field_count && !header->failed; left--) {
		struct entry entry = { .name = "" };
		for (size_t i = 0; i < field_count; i++)
			read_field(table, header, contents[i], forms[i], &entry);
		array_add(entries, entry);
	}
}

/// Before DWARF 5, both lists count from 1 and end with an empty name.
static void read_old_entries(struct line_table *table, struct cursor *header, const char *directory)
{
	array_add(&table->directories, { .name = directory ? directory : "" });
	for (const char *name; *(name = read_string(header));)
		array_add(&table->directories, { .name = name });
	array_add(&table->files, { .name = "" });
	for (const char *name; *(name = read_string(header));) {
		array_add(&table->files, { .name = name, .directory = read_unsigned(header) });
		read_unsigned(header); // Time
		read_unsigned(header); // Size
	}
}

static bool read_header(struct line_table *table, struct cursor *section, const char *directory)
{
	uint64_t length = read_fixed(section, 4);
	table->offset_size = length == UINT32_MAX ? 8 : 4;
	table->program = split(section, length == UINT32_MAX ? read_fixed(section, 8) : length);
	uint64_t version = read_fixed(&table->program, 2);
	if (version < 2 || version > 5)
		return false;
	skip(&table->program, version == 5 ? 2 : 0); // Sizes of an address and a segment

	struct cursor header = split(&table->program, read_fixed(&table->program, table->offset_size));
	table->instruction_size = (uint8_t)read_fixed(&header, 1);
	skip(&header, version >= 4 ? 2 : 1); // Operations per instruction, default_is_stmt
	table->line_base = (int8_t)read_fixed(&header, 1);
	table->line_range = (uint8_t)read_fixed(&header, 1);
	table->opcode_base = (uint8_t)read_fixed(&header, 1);
	table->operand_counts = skip(&header, (uint64_t)table->opcode_base - 1);
	if (version == 5) {
		read_entries(table, &header, &table->directories);
		read_entries(table, &header, &table->files);
	} else {
		read_old_entries(table, &header, directory);
	}
	return !header.failed && table->line_range;
}

struct line_table *line_table_new(const struct line_sections *sections, uint64_t offset,
				  const char *directory, struct string_pool *strings)
{
	struct line_table *table = NEW(struct line_table);
	*table = (struct line_table){ .sections = sections, .strings = strings };
	struct bytes lines = sections->lines;
	if (offset >= lines.size ||
	    !read_header(table, &(struct cursor){ lines.start + offset, lines.start + lines.size },
			 directory)) {
		table->files.count = 0;
		table->program.failed = true;
	}
	return table;
}

void line_table_free(struct line_table *table)
{
	if (!table)
		return;
	array_free(&table->directories);
	array_free(&table->files);
	free(table);
}

/// Undoes the last step of a path, if it can. The first folder of an absolute one stays, since /bin and
/// /lib are links on most systems.
static bool path_go_up(struct buffer *path)
{
	const uint8_t *slash = path->count ? memrchr(path->items, '/', path->count) : NULL;
	size_t start = slash ? (size_t)(slash - path->items) + 1 : 0;
	if (!path->count || start == 1 ||
	    (path->count - start == 2 && memcmp(path->items + start, "..", 2) == 0))
		return false;
	path->count = start ? start - 1 : 0;
	return true;
}

/// An absolute part replaces what came before it. One file gets one path, however it was included.
static void path_add(struct buffer *path, const char *part)
{
	if (*part == '/') {
		path->count = 0;
		buffer_add(path, "/", 1);
	}
	for (size_t length; *(part += strspn(part, "/")); part += length) {
		length = strcspn(part, "/");
		size_t dots = strspn(part, ".");
		if (dots == length && (dots == 1 || (dots == 2 && path_go_up(path))))
			continue;
		if (path->count && path->items[path->count - 1] != '/')
			buffer_add(path, "/", 1);
		buffer_add(path, part, length);
	}
}

text_id line_table_file(struct line_table *table, uint64_t number)
{
	if (number >= table->files.count)
		return 0;
	struct entry *file = &table->files.items[number];
	if (file->path || !*file->name)
		return file->path;

	SCOPED(array) struct buffer path = { 0 };
	if (file->directory < table->directories.count) {
		path_add(&path, table->directories.items[0].name);
		if (file->directory)
			path_add(&path, table->directories.items[file->directory].name);
	}
	path_add(&path, file->name);
	file->path = string_pool_intern_n(table->strings, (const char *)path.items, path.count);
	return file->path;
}

/// A new row ends the previous one, which then names the addresses between the two.
static void add_row(struct line_table *table, struct machine *machine, struct batch *batch)
{
	if (!machine->in_sequence)
		machine->discarded = machine->now.address < table->sections->code_start;
	if (!machine->in_sequence || machine->now.address < machine->previous.address)
		machine->next = machine->discarded ? batch->count : batch_find(batch, machine->now.address);
	for (; machine->next < batch->count && batch->items[machine->next].address < machine->now.address;
	     machine->next++) {
		struct place *place = &batch->items[machine->next].place;
		place->file = line_table_file(table, machine->previous.file);
		place->line = place->file ? line_if_known(machine->previous.line) : 0;
	}
	machine->previous = machine->now;
	machine->in_sequence = true;
}

static const struct machine sequence_start = { .now = { .file = 1, .line = 1 } };

static void run_extended(struct line_table *table, struct cursor operation, struct machine *machine,
			 struct batch *batch)
{
	uint64_t opcode = read_fixed(&operation, 1);
	if (opcode == DW_LNE_end_sequence) {
		add_row(table, machine, batch);
		*machine = sequence_start;
	} else if (opcode == DW_LNE_set_address) {
		machine->now.address = read_fixed(&operation, (size_t)(operation.end - operation.at));
		// lld marks discarded code with the highest addresses, from which the next rows would wrap.
		if (machine->now.address >= UINT64_MAX - 1)
			machine->now.address = 0;
	}
}

static uint64_t address_step(const struct line_table *table, unsigned opcode)
{
	return (uint64_t)((opcode - table->opcode_base) / table->line_range) * table->instruction_size;
}

void line_table_resolve(struct line_table *table, struct batch *batch)
{
	struct machine machine = sequence_start;
	struct row *now = &machine.now;
	for (struct cursor program = table->program; !program.failed && program.at < program.end;) {
		unsigned opcode = *program.at++;
		if (opcode >= table->opcode_base) {
			now->address += address_step(table, opcode);
			now->line += (uint32_t)table->line_base +
				     (opcode - table->opcode_base) % table->line_range;
			add_row(table, &machine, batch);
			continue;
		}
		switch (opcode) {
		case 0:
			run_extended(table, split(&program, read_unsigned(&program)), &machine, batch);
			break;
		case DW_LNS_copy:
			add_row(table, &machine, batch);
			break;
		case DW_LNS_advance_pc:
			now->address += read_unsigned(&program) * table->instruction_size;
			break;
		case DW_LNS_advance_line:
			now->line += (uint32_t)read_signed(&program);
			break;
		case DW_LNS_set_file:
			now->file = read_unsigned(&program);
			break;
		case DW_LNS_const_add_pc:
			now->address += address_step(table, UINT8_MAX);
			break;
		case DW_LNS_fixed_advance_pc:
			now->address += read_fixed(&program, 2);
			break;
		default:
			for (unsigned left = table->operand_counts[opcode - 1]; left; left--)
				read_unsigned(&program);
		}
	}
}
