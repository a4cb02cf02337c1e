/// Reads a heap profile in pprof's format, a protocol buffer that profile.proto describes.
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "base/varint.h"
#include "open/code_files.h"
#include "open/compressed.h"
#include "open/format.h"
#include "open/heap_dump.h"

#define MAX_PLAIN_BYTES (256 * MIB)

// clang-format off
enum { WIRE_NUMBER = 0, WIRE_FIXED_64 = 1, WIRE_BYTES = 2, WIRE_FIXED_32 = 5 };
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION, PROFILE_STRING,
       PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD = 12, PROFILE_LAST_FIELD = 15 };
enum { TYPE_NAME = 1 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_END, MAPPING_OFFSET, MAPPING_FILE, MAPPING_BUILD_ID };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
// clang-format on

enum value {
	ALLOCATED_COUNT,
	ALLOCATED_BYTES,
	IN_USE_COUNT,
	IN_USE_BYTES,
	VALUE_COUNT,
};

struct message {
	const uint8_t *at, *end;
};

struct field {
	uint64_t tag, wire, number;
	struct message bytes;
};

/// The numeric fields of a message, by tag. Those that it leaves out are 0.
struct numbers {
	uint64_t of[PROFILE_LAST_FIELD + 1];
};

struct mapping {
	struct file_mapping range;
	const char *path;
};

struct function {
	const char *name, *file;
};

struct reader {
	struct import import;
	struct code_files files;
	struct string_pool strings;
	ARRAY(const char *) texts; ///< By the file's numbers.
	ARRAY(struct mapping) mappings;
	ARRAY(struct function) functions;
	struct map mapping_of_id, function_of_id; ///< One more than the index.
	struct map frame_of_id;
	size_t type_count,
		value_places[VALUE_COUNT]; ///< One more than the index among a sample's values, or 0.
	const char *first_type;
	const char *fault; ///< The first thing that is wrong with the file.
	bool lacks_names;
};

static void drop_reader(struct reader *reader)
{
	drop_code_files(&reader->files);
	drop_import(&reader->import);
	string_pool_free(&reader->strings);
	array_free(&reader->texts);
	array_free(&reader->mappings);
	array_free(&reader->functions);
	map_free(&reader->mapping_of_id);
	map_free(&reader->function_of_id);
	map_free(&reader->frame_of_id);
}

/// Leaves the message as it is, unless it starts with a whole field.
static bool take_field(struct message *message, struct field *field)
{
	const uint8_t *at = message->at;
	uint64_t key, number = 0;
	if (!varint_get(&at, message->end, &key))
		return false;
	uint64_t wire = key & 7;
	if (wire != WIRE_FIXED_64 && wire != WIRE_FIXED_32 &&
	    ((wire != WIRE_NUMBER && wire != WIRE_BYTES) || !varint_get(&at, message->end, &number)))
		return false;
	uint64_t size = wire == WIRE_BYTES      ? number
			: wire == WIRE_FIXED_64 ? 8
			: wire == WIRE_FIXED_32 ? 4
						: 0;
	if (size > (uint64_t)(message->end - at))
		return false;
	*field = (struct field){ key >> 3, wire, number, { at, at + size } };
	message->at = at + size;
	return true;
}

/// The format has no magic, so this looks for binary data that starts with a few of a profile's fields.
static bool recognises(const char *head, size_t size)
{
	struct message message = { (const uint8_t *)head, (const uint8_t *)head + size };
	size_t count = 0;
	for (struct field field; take_field(&message, &field); count++)
		if (!field.tag || field.tag > PROFILE_LAST_FIELD ||
		    (field.wire != WIRE_BYTES && (field.wire != WIRE_NUMBER || field.tag <= PROFILE_STRING)))
			return false;
	return count >= 3 && memchr(head, TYPE_NAME << 3, size);
}

static void refuse(struct reader *reader, const char *fault)
{
	reader->fault = reader->fault ? reader->fault : fault;
}

static struct numbers numbers_of(struct reader *reader, struct message message)
{
	struct numbers numbers = { 0 };
	for (struct field field; take_field(&message, &field);)
		if (field.wire == WIRE_NUMBER && field.tag < LENGTH(numbers.of))
			numbers.of[field.tag] = field.number;
	if (message.at != message.end)
		refuse(reader, "it is cut off or damaged");
	return numbers;
}

static const char *text_of(struct reader *reader, uint64_t number)
{
	if (number < reader->texts.count)
		return reader->texts.items[number];
	refuse(reader, "it refers to a string that it does not have");
	return "";
}

static void read_string(struct reader *reader, struct message text)
{
	uint32_t number =
		string_pool_intern_n(&reader->strings, (const char *)text.at, (size_t)(text.end - text.at));
	array_add(&reader->texts, string_pool_text(&reader->strings, number));
}

static void read_type(struct reader *reader, struct message message)
{
	static const struct {
		const char *name;
		enum value value;
	} types[] = {
		{ "alloc_objects", ALLOCATED_COUNT }, { "alloc_space", ALLOCATED_BYTES },
		{ "inuse_objects", IN_USE_COUNT },    { "inuse_space", IN_USE_BYTES },
		{ "objects", IN_USE_COUNT },          { "space", IN_USE_BYTES },
	};
	const char *name = text_of(reader, numbers_of(reader, message).of[TYPE_NAME]);
	if (!reader->type_count++)
		reader->first_type = name;
	for (size_t i = 0; i < LENGTH(types); i++)
		if (strcmp(name, types[i].name) == 0)
			reader->value_places[types[i].value] = reader->type_count;
}

static void read_mapping(struct reader *reader, struct message message)
{
	struct numbers fields = numbers_of(reader, message);
	struct mapping mapping = { { fields.of[MAPPING_START], fields.of[MAPPING_END],
				     fields.of[MAPPING_OFFSET] },
				   text_of(reader, fields.of[MAPPING_FILE]) };
	mapping.range.file =
		code_files_add(&reader->files, mapping.path, text_of(reader, fields.of[MAPPING_BUILD_ID]), 0);
	map_put(&reader->mapping_of_id, fields.of[MAPPING_ID],
		1 + (uint32_t)array_add(&reader->mappings, mapping));
}

static void read_function(struct reader *reader, struct message message)
{
	struct numbers fields = numbers_of(reader, message);
	struct function function = { text_of(reader, fields.of[FUNCTION_NAME]),
				     text_of(reader, fields.of[FUNCTION_FILE]) };
	map_put(&reader->function_of_id, fields.of[FUNCTION_ID],
		1 + (uint32_t)array_add(&reader->functions, function));
}

/// Its lines are inlined calls, innermost first. One without any is named from the file that it lies in.
static void read_location(struct reader *reader, struct message message)
{
	struct numbers fields = numbers_of(reader, message);
	uint32_t number = map_get(&reader->mapping_of_id, fields.of[LOCATION_MAPPING]);
	const struct mapping *mapping = number ? &reader->mappings.items[number - 1] : NULL;
	uint64_t address = fields.of[LOCATION_ADDRESS];
	SCOPED(array) ARRAY(struct imported_frame) lines = { 0 };
	for (struct field field; take_field(&message, &field);) {
		struct numbers line = { 0 };
		if (field.tag == LOCATION_LINE)
			line = numbers_of(reader, field.bytes);
		if (!line.of[LINE_FUNCTION] ||
		    !(number = map_get(&reader->function_of_id, line.of[LINE_FUNCTION])))
			continue;
		const struct function *function = &reader->functions.items[number - 1];
		const char *suffix = strrchr(function->file, '.');
		array_add(&lines, { function->name, function->file, mapping ? mapping->path : "",
				    (uint32_t)line.of[LINE_NUMBER], address,
				    .language = suffix && strcmp(suffix, ".go") == 0 ? LANGUAGE_GO : 0 });
	}
	reader->lacks_names |= !lines.count && mapping;
	map_put(&reader->frame_of_id, fields.of[LOCATION_ID],
		lines.count
			? import_inlined_frame(&reader->import, lines.items, lines.count)
			: code_files_frame(&reader->files, mapping ? &mapping->range : NULL, address, NULL));
}

struct number_list {
	uint64_t *items;
	size_t count, capacity;
};

/// A repeated field comes as single numbers, or as many packed together.
static void add_numbers(struct reader *reader, struct field field, struct number_list *list)
{
	if (field.wire == WIRE_NUMBER)
		array_add(list, field.number);
	for (uint64_t number; field.bytes.at < field.bytes.end;) {
		if (varint_get(&field.bytes.at, field.bytes.end, &number))
			array_add(list, number);
		else
			refuse(reader, "it is cut off or damaged");
	}
}

static void read_sample(struct reader *reader, struct message message)
{
	SCOPED(array) struct number_list locations = { 0 }, values = { 0 };
	for (struct field field; take_field(&message, &field);)
		if (field.tag == SAMPLE_LOCATIONS || field.tag == SAMPLE_VALUES)
			add_numbers(reader, field, field.tag == SAMPLE_VALUES ? &values : &locations);
	if (message.at != message.end || values.count != reader->type_count) {
		refuse(reader, "a sample does not have one value of each type");
		return;
	}
	uint64_t known[VALUE_COUNT];
	for (size_t i = 0; i < VALUE_COUNT; i++) {
		known[i] = reader->value_places[i] && values.items ? values.items[reader->value_places[i] - 1]
								   : 0;
		if (known[i] > INT64_MAX)
			refuse(reader,
			       "it has negative values, as a difference of two profiles does; give those "
			       "two to 'heaptally diff'");
	}
	uint32_t node = 0;
	while (locations.count) {
		uint32_t frame = map_get(&reader->frame_of_id, locations.items[--locations.count]);
		if (!frame)
			refuse(reader, "it refers to a location that it does not have");
		node = import_callee(&reader->import, node, frame);
	}
	heap_dump_add(&reader->import, import_site_at(&reader->import, node),
		      (struct amount){ known[IN_USE_COUNT], known[IN_USE_BYTES] },
		      (struct amount){ known[ALLOCATED_COUNT], known[ALLOCATED_BYTES] });
}

/// The fields may come in any order, so each kind gets a pass after the kinds that it refers to.
static void read_fields(struct reader *reader, struct message whole)
{
	static const struct {
		uint64_t tag;
		void (*read)(struct reader *, struct message);
	} passes[] = {
		{ PROFILE_STRING, read_string },     { PROFILE_SAMPLE_TYPE, read_type },
		{ PROFILE_MAPPING, read_mapping },   { PROFILE_FUNCTION, read_function },
		{ PROFILE_LOCATION, read_location }, { PROFILE_SAMPLE, read_sample },
	};
	for (size_t i = 0; i < LENGTH(passes); i++) {
		struct message message = whole;
		for (struct field field; !reader->fault && take_field(&message, &field);)
			if (field.tag == passes[i].tag)
				passes[i].read(reader, field.bytes);
	}
}

static struct error *read_plain(const char *path, struct buffer *plain)
{
	SCOPED(file) FILE *file = NULL;
	TRY(compressed_open(path, &file));
	for (size_t got = 1; got && plain->count <= MAX_PLAIN_BYTES; plain->count += got) {
		array_reserve(plain, plain->count + BUFSIZ);
		got = fread(plain->items + plain->count, 1, BUFSIZ, file);
	}
	if (plain->count > MAX_PLAIN_BYTES)
		return error_new("reading %s: a pprof file may hold at most %s once it is decompressed", path,
				 format_size(MAX_PLAIN_BYTES).text);
	return ferror(file) ? error_new("reading %s: it is cut off or damaged", path) : NULL;
}

static unsigned missing_figures(const size_t *places)
{
	bool lacks_counts = (places[IN_USE_BYTES] && !places[IN_USE_COUNT]) ||
			    (places[ALLOCATED_BYTES] && !places[ALLOCATED_COUNT]);
	return (places[IN_USE_BYTES] ? 0 : MISSING_LIVE) | (places[ALLOCATED_BYTES] ? 0 : MISSING_ALLOCATED) |
	       (lacks_counts ? MISSING_BLOCKS : 0);
}

static struct error *read_pprof(const char *path, struct profile **out)
{
	SCOPED(array) struct buffer plain = { 0 };
	TRY(read_plain(path, &plain));
	SCOPED(reader) struct reader reader = { heap_dump_start(), .first_type = "" };
	struct profile *profile = reader.import.profile;
	reader.files = code_files_start(&reader.import, path);
	struct message whole = { plain.items, plain.items + plain.count };
	struct numbers fields = numbers_of(&reader, whole);
	read_fields(&reader, whole);
	if (reader.fault)
		return error_new("reading %s as a pprof file: %s", path, reader.fault);
	if (!reader.value_places[IN_USE_BYTES] && !reader.value_places[ALLOCATED_BYTES])
		return error_new("reading %s: it is a pprof file of '%.40s', and not of the heap", path,
				 reader.first_type);

	const char *program = reader.mappings.count ? reader.mappings.items[0].path : "";
	profile->run.command = profile_intern(profile, *program ? program : basename(path));
	profile->run.started_unix_ns = fields.of[PROFILE_TIME];
	profile->run.duration_ns = fields.of[PROFILE_DURATION];
	if (reader.lacks_names)
		code_files_resolve(&reader.files);
	*out = heap_dump_finish(&reader.import, "a heap profile in pprof's format", fields.of[PROFILE_PERIOD],
				missing_figures(reader.value_places));
	return NULL;
}

const struct input_format pprof_format = { recognises, read_pprof, .decompresses = true };
