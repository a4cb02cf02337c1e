/// Exports a profile in the JSON format of the MALT profiler.
#include "base/clock.h"
#include "base/memory.h"
#include "profile/mappings.h"
#include "views/export/exporter.h"
#include "views/export/malt/parts.h"
#include "views/export/text.h"

#include <string.h>

enum {
	MAX_INDENT = 32
};

/// Under a key of our own, which MALT's reader passes over.
static void put_notes(struct malt_writer *writer)
{
	struct json_writer *json = &writer->json;
	const struct malt_options *options = writer->options;
	json_begin_list(json, "notes");
	json_put_text(
		json, NULL,
		"Frees are charged to the stack that allocated. Lifetimes, and sizes other than sums, are "
		"those of classes a power of two wide.");
	if (writer->is_newer)
		json_put_text(json, NULL,
			      "The memory of GPUs was not recorded. A domain's localPeak is a lower bound.");
	if (query_has_uncertainty(writer->heap))
		json_put_text(json, NULL, "The figures are estimates from samples.");
	if (!writer->profile->run.complete)
		json_put_text(json, NULL, "The recording had not ended, or is incomplete.");
	if (options->caveat)
		json_put_text(json, NULL, options->caveat);
	ARRAY_EACH(note, &writer->profile->notes)
		if (!malt_flag(&options->config, MALT_HIDDEN) &&
		    (!note->process || writer->heap->processes[note->process]))
			json_put_text(json, NULL, profile_text(writer->profile, note->text));
	json_end_list(json);
}

static void put_run(struct malt_writer *writer)
{
	struct json_writer *json = &writer->json;
	const struct profile *profile = writer->profile;
	const struct malt_options *options = writer->options;
	const struct run *run = &profile->run;
	const struct process *process =
		&profile->processes.items[options->process ? options->process : profile->processes.count > 1];
	time_t ended = (time_t)((run->started_unix_ns + run->duration_ns) / NS_PER_S);
	char date[32] = "";
	struct tm fields;
	if (localtime_r(&ended, &fields))
		strftime(date, sizeof date, "%Y-%m-%d %H:%M", &fields);
	bool hidden = malt_flag(&options->config, MALT_HIDDEN);
	text_id command = options->process && process->command ? process->command : run->command;

	json_begin_object(json, "run");
	json_put_text(json, "formatVersion", malt_text(&options->config, MALT_FORMAT));
	json_put_text(json, "tool", "heaptally");
	json_put_text(json, "date", date);
	json_put_count(json, "runtime", GREATER(run->duration_ns, 1));
	json_put_text(json, "allocator", "");
	json_begin_list(json, "allocatorWrappers");
	ARRAY_EACH(wrapper, &options->wrappers)
		json_put_text(json, NULL, *wrapper);
	json_end_list(json);
	if (options->trace_path)
		json_put_text(json, "tracefile", options->trace_path);
	json_put_text(json, "exe", hidden ? "" : basename(profile_text(profile, process->executable)));
	json_put_text(json, "command", hidden ? "" : profile_text(profile, command));
	json_put_text(json, "hostname", hidden ? "" : profile_text(profile, run->host));
	put_notes(writer);
	json_end_object(json);
}

/// Its `name` is NULL if this format's profiles lack the key.
static struct malt_key_name name_in_profile(const struct malt_writer *writer, enum malt_key key)
{
	if (writer->is_newer && key != MALT_FORMAT)
		return malt_newer_name(key);
	return (struct malt_key_name){ key == MALT_MAX_STACK ? "maxStack" : malt_keys[key].section,
				       malt_keys[key].json_name };
}

static void put_config(struct malt_writer *writer)
{
	struct json_writer *json = &writer->json;
	const struct malt_config *config = &writer->options->config;
	bool is_written[MALT_KEY_COUNT] = { 0 };
	json_begin_object(json, "config");
	for (enum malt_key first = 0; first < MALT_KEY_COUNT; first++) {
		struct malt_key_name opening = name_in_profile(writer, first);
		if (!opening.name || is_written[first])
			continue;
		json_begin_object(json, opening.section);
		for (enum malt_key key = first; key < MALT_KEY_COUNT; key++) {
			struct malt_key_name own = name_in_profile(writer, key);
			if (!own.name || strcmp(own.section, opening.section) != 0)
				continue;
			is_written[key] = true;
			if (malt_keys[key].kind == MALT_KIND_FLAG)
				json_put_bool(json, own.name, malt_flag(config, key));
			else if (malt_keys[key].kind == MALT_KIND_NUMBER)
				json_put_count(json, own.name, malt_number(config, key));
			else
				json_put_text(json, own.name, malt_text(config, key));
		}
		json_end_object(json);
	}
	json_end_object(json);
}

static void put_globals(struct malt_writer *writer)
{
	const struct profile *profile = writer->profile;
	uint64_t available_bytes = 0, thread_count = 0;
	ARRAY_EACH(sample, &profile->samples)
		available_bytes = available_bytes ? available_bytes : sample->available_bytes;
	for (uint32_t row = 1; row < profile->threads.count; row++)
		thread_count += writer->heap->threads[row];
	json_begin_object(&writer->json, "globals");
	json_put_count(&writer->json, "ticksPerSecond", NS_PER_S);
	json_put_count(&writer->json, "totalMemory",
		       GREATER(writer->options->machine_bytes, available_bytes));
	json_put_count(&writer->json, "freeMemoryAtStart", available_bytes);
	json_put_count(&writer->json, "cachedMemoryAtStart", 0);
	json_put_count(&writer->json, "maxThreadCount", GREATER(thread_count, 1));
	json_end_object(&writer->json);
}

static void put_profile(struct malt_writer *writer)
{
	if (writer->options->format == MALT_AS_LUA)
		fputs("mattProfile=", writer->json.out); // As MALT spells it.
	json_begin_object(&writer->json, NULL);
	put_run(writer);
	put_config(writer);
	malt_write_stacks(writer);
	malt_write_charts(writer);
	malt_write_statistics(writer);
	malt_write_sites(writer);
	put_globals(writer);
	json_end_object(&writer->json);
}

struct error *malt_write(const struct query *query, const struct malt_options *options, FILE *out)
{
	if (query->window.given)
		return error_new("MALT's format describes a whole run; leave out --at, --from and --to");
	const struct profile *profile = query->profile;
	SCOPED(memory) bool *selected = NEW_ARRAY(bool, profile->sites.count);
	SCOPED(memory) bool *used_labels = NEW_ARRAY(bool, query->stacks->labels.count);
	ARRAY_EACH(row, &query->sites)
		selected[*row] = true;
	unsigned mapping = options->with_mappings ? profile_mapping_resource(profile) : 0;
	struct query all = *query;
	memset(&all.sites, 0, sizeof all.sites);
	for (uint32_t row = 1; row < profile->sites.count; row++) {
		const struct site *site = &profile->sites.items[row];
		selected[row] |= mapping && site->resource == mapping && query->threads[site->thread];
		if (selected[row])
			array_add(&all.sites, row);
	}

	struct malt_writer writer = {
		.json = { out, malt_flag(&options->config, MALT_INDENT) ? MAX_INDENT : 0,
			  options->format == MALT_AS_LUA ? JSON_LUA : JSON_WITHOUT_CODES },
		.profile = profile,
		.options = options,
		.heap = query,
		.all = &all,
		.is_newer = malt_is(&options->config, MALT_FORMAT, "1.6"),
		.selected = selected,
		.used_labels = used_labels,
	};
	if (options->format == MALT_AS_CALLGRIND)
		malt_write_call_graph(&writer, out);
	else
		put_profile(&writer);
	array_free(&all.sites);
	return NULL;
}

static struct error *write_json(const struct query *query, const struct export_options *options, FILE *out)
{
	return malt_write(query, &(struct malt_options){ .fold_wrappers = options->fold_wrappers }, out);
}

static struct error *write_newer(const struct query *query, const struct export_options *options, FILE *out)
{
	char version[] = "1.6";
	return malt_write(query,
			  &(struct malt_options){ .config.values[MALT_FORMAT] = version,
						  .fold_wrappers = options->fold_wrappers },
			  out);
}

static struct error *write_lua(const struct query *query, const struct export_options *options, FILE *out)
{
	return malt_write(
		query,
		&(struct malt_options){ .format = MALT_AS_LUA, .fold_wrappers = options->fold_wrappers },
		out);
}

const struct exporter malt_exporter = {
	.name = "malt",
	.needs = MISSING_HISTORY,
	.summary = "MALT's JSON, for its viewer and scripts",
	.parts = PART_CELLS | PART_HISTOGRAM,
	.write = write_json,
};

const struct exporter malt_newer_exporter = {
	.name = "malt-1.6",
	.needs = MISSING_HISTORY,
	.summary = "the same in format 1.6, for newer versions of MALT",
	.parts = PART_CELLS | PART_HISTOGRAM,
	.write = write_newer,
};

const struct exporter malt_lua_exporter = {
	.name = "lua",
	.needs = MISSING_HISTORY,
	.summary = "the same tree as a Lua table",
	.parts = PART_CELLS | PART_HISTOGRAM,
	.write = write_lua,
};
