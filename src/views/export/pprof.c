/// pprof's heap profile: a gzipped `perftools.profiles.Profile`, written one field at a time.
#include "base/memory.h"
#include "base/varint.h"
#include "query/paths.h"
#include "views/export/exporter.h"
#include "views/export/text.h"

#include <libdeflate.h>
#include <string.h>

// clang-format off
enum {
	PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION, PROFILE_STRING,
	PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD, PROFILE_COMMENT, PROFILE_DEFAULT_TYPE,
	TYPE_NAME = 1, TYPE_UNIT,
	SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL,
	LABEL_KEY = 1, LABEL_TEXT,
	MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES,
	LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4,
	LINE_FUNCTION = 1, LINE_NUMBER,
	FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4,
};
// clang-format on

enum {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2,
	/// A larger profile becomes several gzip members, so that it need not all be in memory.
	MEMBER_BYTES = 32 << 20
};

struct writer {
	FILE *out;
	struct libdeflate_compressor *gzip;
	struct buffer profile, message, inner;
	struct string_pool strings;
};

static void drop_writer(struct writer *writer)
{
	libdeflate_free_compressor(writer->gzip);
	array_free(&writer->profile);
	array_free(&writer->message);
	array_free(&writer->inner);
	string_pool_free(&writer->strings);
}

static void put_number(struct buffer *to, unsigned field, uint64_t value)
{
	buffer_add_varint(to, field << 3 | WIRE_VARINT);
	buffer_add_varint(to, value);
}

/// Empties `body`.
static void put_bytes(struct buffer *to, unsigned field, struct buffer *body)
{
	buffer_add_varint(to, field << 3 | WIRE_BYTES);
	buffer_add_varint(to, body->count);
	buffer_add(to, body->items, body->count);
	body->count = 0;
}

static void put_text(struct writer *writer, struct buffer *to, unsigned field, const char *text)
{
	put_number(to, field, string_pool_intern(&writer->strings, text));
}

static void compress_profile(struct writer *writer)
{
	size_t room = libdeflate_gzip_compress_bound(writer->gzip, writer->profile.count);
	SCOPED(memory) void *packed = memory_new(room, 1);
	size_t size = libdeflate_gzip_compress(writer->gzip, writer->profile.items, writer->profile.count,
					       packed, room);
	fwrite(packed, 1, size, writer->out);
	writer->profile.count = 0;
}

static void end_message(struct writer *writer, unsigned field)
{
	put_bytes(&writer->profile, field, &writer->message);
	if (writer->profile.count >= MEMBER_BYTES)
		compress_profile(writer);
}

static void write_type(struct writer *writer, unsigned field, const char *name, const char *unit)
{
	put_text(writer, &writer->message, TYPE_NAME, name);
	put_text(writer, &writer->message, TYPE_UNIT, unit);
	end_message(writer, field);
}

/// A recording of perf's has none of these, and gets the chosen metric in their place.
static const struct {
	const char *name;
	unsigned needs;
} sample_types[] = {
	{ "alloc_objects", MISSING_ALLOCATED | MISSING_BLOCKS },
	{ "alloc_space", MISSING_ALLOCATED },
	{ "inuse_objects", MISSING_LIVE | MISSING_BLOCKS },
	{ "inuse_space", MISSING_LIVE },
};

static void write_header(struct writer *writer, const struct query *query, const struct query *in_use,
			 uint64_t reading_unix_ns)
{
	const struct run *run = &query->profile->run;
	const char *unit = query->profile->resources.items[query->resource].sized ? "bytes" : "count";
	for (size_t i = 0; i < LENGTH(sample_types); i++)
		if (!query_lacks(query, sample_types[i].needs))
			write_type(writer, PROFILE_SAMPLE_TYPE, sample_types[i].name, i % 2 ? unit : "count");
	if (query_resource(query)->perf_kind) {
		write_type(writer, PROFILE_SAMPLE_TYPE, query->metric->name,
			   query->metric->traits & METRIC_COUNTS ? "count" : "bytes");
		return;
	}
	write_type(writer, PROFILE_PERIOD_TYPE, "space", "bytes");
	put_number(&writer->profile, PROFILE_PERIOD, GREATER(run->sample_bytes, 1));
	put_number(&writer->profile, PROFILE_TIME, reading_unix_ns ? reading_unix_ns : run->started_unix_ns);
	put_number(&writer->profile, PROFILE_DURATION, reading_unix_ns ? 0 : run->duration_ns);
	put_text(writer, &writer->profile, PROFILE_DEFAULT_TYPE,
		 query->metric == &metric_calls   ? "alloc_objects"
		 : query->metric == &metric_bytes ? "alloc_space"
						  : "inuse_space");
	SCOPED(memory) char *title = export_title(in_use);
	SCOPED(memory)
	char *comment = reading_unix_ns ? string_format("%sinuse at this time, and alloc since the start: %s",
							query_has_uncertainty(in_use) ? "estimated " : "",
							profile_text(query->profile, run->command))
					: string_format("inuse is the %s", title);
	put_text(writer, &writer->profile, PROFILE_COMMENT, comment);
}

static void write_labels(struct writer *writer, const struct text_list *labels)
{
	ARRAY_EACH(label, labels) {
		size_t key_length = strcspn(*label, "=");
		put_number(&writer->inner, LABEL_KEY,
			   string_pool_intern_n(&writer->strings, *label, key_length));
		put_text(writer, &writer->inner, LABEL_TEXT, *label + key_length + !!(*label)[key_length]);
		put_bytes(&writer->message, SAMPLE_LABEL, &writer->inner);
	}
}

static void write_samples(struct writer *writer, const struct query *in_use,
			  const struct export_options *options, bool *used)
{
	struct query allocated = query_with_metric(in_use, &metric_bytes);
	SCOPED(paths)
	struct paths *paths = paths_new(
		in_use, &(struct tree_options){ .lines = true, .fold_wrappers = options->fold_wrappers });
	ARRAY_EACH(path, &paths->rows) {
		struct amount all = paths_value(paths, &allocated, path).amount,
			      held = paths_value(paths, in_use, path).amount;
		if (!all.count && !all.bytes && !held.count && !held.bytes)
			continue;
		for (const struct path *step = path; step != paths->rows.items;
		     step = &paths->rows.items[step->parent]) {
			buffer_add_varint(&writer->inner, step->label);
			used[step->label] = true;
		}
		put_bytes(&writer->message, SAMPLE_LOCATIONS, &writer->inner);
		const uint64_t values[] = { all.count, all.bytes, held.count, held.bytes };
		for (size_t i = 0; i < LENGTH(values); i++)
			if (!query_lacks(in_use, sample_types[i].needs))
				buffer_add_varint(&writer->inner, values[i]);
		if (query_resource(in_use)->perf_kind)
			buffer_add_varint(&writer->inner, query_weight(in_use, held));
		put_bytes(&writer->message, SAMPLE_VALUES, &writer->inner);
		write_labels(writer, &options->labels);
		end_message(writer, PROFILE_SAMPLE);
	}
}

/// Returns its id. It claims to have all names, or pprof would look for the binary.
static uint32_t write_mapping(struct writer *writer, struct map *written, const char *path)
{
	uint32_t id = string_pool_intern(&writer->strings, *path ? path : "[unknown]");
	if (map_get(written, id))
		return id;
	map_put(written, id, id);
	put_number(&writer->message, MAPPING_ID, id);
	put_number(&writer->message, MAPPING_FILE, id);
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		put_number(&writer->message, field, true);
	end_message(writer, PROFILE_MAPPING);
	return id;
}

static void write_code(struct writer *writer, const struct query *query, const bool *used)
{
	const struct profile *profile = query->profile;
	SCOPED(map) struct map mappings = { 0 }, functions = { 0 };
	if (profile->processes.count > 1) // The first mapping is the main program.
		write_mapping(writer, &mappings,
			      profile_text(profile, profile->processes.items[1].executable));
	for (uint32_t row = 1; row < query->stacks->labels.count; row++) {
		const struct label *label = stacks_label(query->stacks, row);
		if (!used[row])
			continue;
		uint32_t mapping = write_mapping(writer, &mappings, label->module);
		uint64_t key = map_pair(label->function, string_pool_intern(&writer->strings, label->file));
		if (!map_get(&functions, key)) {
			map_put(&functions, key, row);
			put_number(&writer->message, FUNCTION_ID, row);
			put_text(writer, &writer->message, FUNCTION_NAME, label->name);
			put_text(writer, &writer->message, FUNCTION_FILE, label->file);
			end_message(writer, PROFILE_FUNCTION);
		}
		put_number(&writer->message, LOCATION_ID, row);
		put_number(&writer->message, LOCATION_MAPPING, mapping);
		put_number(&writer->inner, LINE_FUNCTION, map_get(&functions, key));
		put_number(&writer->inner, LINE_NUMBER, label->line);
		put_bytes(&writer->message, LOCATION_LINE, &writer->inner);
		end_message(writer, PROFILE_LOCATION);
	}
}

static struct error *write_pprof(const struct query *query, const struct export_options *options, FILE *out)
{
	SCOPED(writer) struct writer writer = { out, libdeflate_alloc_compressor(1) };
	if (!writer.gzip)
		return error_new("cannot start to compress");
	bool is_held = query->metric != &metric_bytes && !(query->metric->traits & METRIC_COUNTS);
	struct query in_use = query_with_metric(
		query, is_held || query_resource(query)->perf_kind               ? query->metric
		       : query->window.given || query_lacks(query, MISSING_PEAK) ? &metric_live
										 : &metric_peak);
	SCOPED(memory) bool *used = NEW_ARRAY(bool, query->stacks->labels.count);
	write_header(&writer, query, &in_use, options->reading_unix_ns);
	write_samples(&writer, &in_use, options, used);
	write_code(&writer, query, used);
	ARRAY_EACH(text, &writer.strings.texts) {
		escape_into(&writer.message, *text, NULL); // Strings must be UTF-8.
		end_message(&writer, PROFILE_STRING);
	}
	compress_profile(&writer);
	return NULL;
}

const struct exporter pprof_exporter = {
	.name = "pprof",
	.summary = "a heap profile for pprof and continuous profilers",
	.binary = true,
	.write = write_pprof,
};
