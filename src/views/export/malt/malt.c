#include "base/clock.h"
#include "base/memory.h"
#include "profile/mappings.h"
#include "views/export/exporter.h"
#include "views/export/malt/parts.h"
#include "views/export/text.h"

#include <string.h>

/// Under a key of our own, which MALT's reader passes over.
static void put_notes(struct malt_writer *writer)
{
	struct notation *to = &writer->to;
	const struct malt_options *options = writer->options;
	notation_list(to, "notes");
	notation_text(
		to, NULL,
		"Frees are charged to the stack that allocated. Lifetimes, and sizes other than sums, are "
		"those of classes a power of two wide.");
	if (query_has_doubt(writer->heap))
		notation_text(to, NULL, "The figures are estimates from samples.");
	if (!writer->profile->run.complete)
		notation_text(to, NULL, "The recording had not ended, or is incomplete.");
	if (options->caveat)
		notation_text(to, NULL, options->caveat);
	ARRAY_EACH(note, &writer->profile->notes)
		if (!malt_flag(&options->config, MALT_HIDDEN) &&
		    (!note->process || writer->heap->processes[note->process]))
			notation_text(to, NULL, profile_text(writer->profile, note->text));
	notation_end_list(to);
}

static void put_run(struct malt_writer *writer)
{
	struct notation *to = &writer->to;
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

	notation_object(to, "run");
	notation_text(to, "formatVersion", "1.1");
	notation_text(to, "tool", "heaptally");
	notation_text(to, "date", date);
	notation_count(to, "runtime", GREATER(run->duration_ns, 1));
	notation_text(to, "allocator", "");
	notation_list(to, "allocatorWrappers");
	ARRAY_EACH(wrapper, &options->wrappers)
		notation_text(to, NULL, *wrapper);
	notation_end_list(to);
	if (options->trace_path)
		notation_text(to, "tracefile", options->trace_path);
	notation_text(to, "exe", hidden ? "" : file_name_of(profile_text(profile, process->executable)));
	notation_text(to, "command", hidden ? "" : profile_text(profile, command));
	notation_text(to, "hostname", hidden ? "" : profile_text(profile, run->host));
	put_notes(writer);
	notation_end_object(to);
}

static void put_config(struct notation *to, const struct malt_config *config)
{
	notation_object(to, "config");
	const char *section = NULL;
	for (enum malt_key key = 0; key < MALT_KEY_COUNT; key++) {
		const struct malt_key_spec *spec = &malt_keys[key];
		if (!spec->json_name)
			continue;
		if (!section || strcmp(section, spec->section) != 0) {
			if (section)
				notation_end_object(to);
			section = spec->section;
			notation_object(to, key == MALT_MAX_STACK ? "maxStack" : section);
		}
		if (spec->kind == MALT_KIND_FLAG)
			notation_flag(to, spec->json_name, malt_flag(config, key));
		else if (spec->kind == MALT_KIND_NUMBER)
			notation_count(to, spec->json_name, malt_number(config, key));
		else
			notation_text(to, spec->json_name, malt_text(config, key));
	}
	notation_end_object(to);
	notation_end_object(to);
}

static void put_globals(struct malt_writer *writer)
{
	const struct profile *profile = writer->profile;
	uint64_t available_bytes = 0, thread_count = 0;
	ARRAY_EACH(sample, &profile->samples)
		available_bytes = available_bytes ? available_bytes : sample->available_bytes;
	for (uint32_t row = 1; row < profile->threads.count; row++)
		thread_count += writer->heap->threads[row];
	notation_object(&writer->to, "globals");
	notation_count(&writer->to, "ticksPerSecond", NS_PER_S);
	notation_count(&writer->to, "totalMemory", GREATER(writer->options->machine_bytes, available_bytes));
	notation_count(&writer->to, "freeMemoryAtStart", available_bytes);
	notation_count(&writer->to, "cachedMemoryAtStart", 0);
	notation_count(&writer->to, "maxThreadCount", GREATER(thread_count, 1));
	notation_end_object(&writer->to);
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
		.to = { out, options->as_lua, malt_flag(&options->config, MALT_INDENT) },
		.profile = profile,
		.options = options,
		.heap = query,
		.all = &all,
		.selected = selected,
		.used_labels = used_labels,
	};
	fputs(options->as_lua ? "mattProfile=" : "", out); // As MALT spells it.
	notation_object(&writer.to, NULL);
	put_run(&writer);
	put_config(&writer.to, &options->config);
	malt_write_stacks(&writer);
	malt_write_charts(&writer);
	malt_write_statistics(&writer);
	malt_write_sites(&writer);
	put_globals(&writer);
	notation_end_object(&writer.to);
	fputc('\n', out);
	array_free(&all.sites);
	return NULL;
}

static struct error *write_json(const struct query *query, const struct export_options *options, FILE *out)
{
	return malt_write(query, &(struct malt_options){ .fold_wrappers = options->fold_wrappers }, out);
}

static struct error *write_lua(const struct query *query, const struct export_options *options, FILE *out)
{
	return malt_write(query,
			  &(struct malt_options){ .as_lua = true, .fold_wrappers = options->fold_wrappers },
			  out);
}

const struct exporter malt_exporter = {
	.name = "malt",
	.summary = "MALT's JSON, for its viewer and scripts",
	.parts = PART_CELLS | PART_SHAPES,
	.write = write_json,
};

const struct exporter malt_lua_exporter = {
	.name = "lua",
	.summary = "the same tree as a Lua table",
	.parts = PART_CELLS | PART_SHAPES,
	.write = write_lua,
};
