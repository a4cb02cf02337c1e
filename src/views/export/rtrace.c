/// sp-rtrace's text, grouped by backtrace and resolved. A profile has no single blocks, so the ids are made
/// up, and a stack's bytes are shared out evenly.

#include "base/text.h"
#include "views/export/exporter.h"
#include "views/export/text.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>

enum {
	MAX_BLOCKS = 100 * 1000 * 1000 ///< About 4 GB of text.
};

static escapes plain = { NULL };
static escapes in_header = { ",;", NULL };

struct writer {
	const struct query *query;
	const struct export_options *options;
	FILE *out;
	struct label_list labels;
	struct buffer text;
	uint64_t index;
};

/// Valid until the next call.
static const char *clean(struct writer *writer, const char *text, escapes special)
{
	writer->text.count = 0;
	escape_into(&writer->text, text, special);
	array_add(&writer->text, 0);
	return (const char *)writer->text.items;
}

static void write_header(struct writer *writer, bool has_leaks)
{
	const struct profile *profile = writer->query->profile;
	struct utsname machine = { 0 };
	struct tm date = { 0 };
	uname(&machine);
	localtime_r(&(time_t){ (time_t)(profile->run.started_unix_ns / 1000000000) }, &date);
	fprintf(writer->out,
		"version=2.0, arch=%s, timestamp=%d.%d.%d %02d:%02d:%02d, process=%s, pid=%d, "
		"filter=%scompress|resolve, origin=heaptally, \n",
		machine.machine, date.tm_year + 1900, date.tm_mon + 1, date.tm_mday, date.tm_hour,
		date.tm_min, date.tm_sec,
		clean(writer, profile_text(profile, profile->run.command), in_header),
		profile->processes.count > 1 ? profile->processes.items[1].pid : 0,
		has_leaks ? "leaks|" : "");
}

static void write_resource(struct writer *writer, const char *before, const char *after)
{
	const struct profile *profile = writer->query->profile;
	const struct resource *resource = &profile->resources.items[writer->query->resource];
	const char *description = writer->query->resource == RESOURCE_HEAP
					  ? "memory allocation in bytes"
					  : profile_text(profile, resource->description);
	fprintf(writer->out, "%s%s (", before, clean(writer, profile_text(profile, resource->name), plain));
	fprintf(writer->out, "%s)%s\n", clean(writer, description, plain), after);
}

/// Its address is its label's number.
static void write_frame(struct writer *writer, uint32_t row)
{
	const struct label *label = stacks_label(writer->query->stacks, row);
	fprintf(writer->out, "\t0x%" PRIx32 " %s()", row, clean(writer, label->name, plain));
	if (*label->file)
		fprintf(writer->out, " at %s:%u", clean(writer, label->file, plain), label->line);
	else if (*label->module)
		fprintf(writer->out, " from %s", clean(writer, label->module, plain));
	fputc('\n', writer->out);
}

static void write_site(struct writer *writer, uint32_t site, struct amount amount)
{
	const struct query *query = writer->query;
	const char *entry =
		clean(writer, profile_text(query->profile, query->profile->sites.items[site].entry), plain);
	for (uint64_t i = 0; i < amount.count && !ferror(writer->out); i++) {
		writer->index++;
		fprintf(writer->out, "%" PRIu64 ". %s(%" PRIu64 ") = 0x%" PRIx64 "\n", writer->index,
			*entry ? entry : "malloc",
			amount.bytes / amount.count + (i < amount.bytes % amount.count), writer->index * 16);
	}
	fprintf(writer->out, "# allocation summary: %" PRIu64 " block(s) with total size %" PRIu64 "\n",
		amount.count, amount.bytes);
	uint32_t node = stacks_node_of(query->stacks, site);
	stacks_expand(query->stacks, stacks_end(query->stacks, node, writer->options->fold_wrappers),
		      &writer->labels);
	for (size_t i = writer->labels.count; i--;)
		write_frame(writer, writer->labels.items[i]);
	fputc('\n', writer->out);
}

/// Bytes need a block to be listed.
static struct amount listed_amount(const struct query *query, uint32_t site)
{
	struct amount amount = query->metric->measure(query, site);
	amount.count += !amount.count && amount.bytes;
	return amount;
}

static struct error *write_rtrace(const struct query *query, const struct export_options *options, FILE *out)
{
	struct amount total = { 0 };
	ARRAY_EACH(site, &query->sites) {
		struct amount amount = listed_amount(query, *site);
		if (amount.count > MAX_BLOCKS - total.count)
			return error_new(
				"this format has a line for each block, and takes at most %s; select fewer",
				format_count(MAX_BLOCKS).text);
		amount_add(&total, amount);
	}

	struct writer writer = { query, options, out };
	bool has_leaks = starts_with(query->metric->name, "unfreed");
	write_header(&writer, has_leaks);
	write_resource(&writer, "<1> : ", "");
	ARRAY_EACH(site, &query->sites) {
		struct amount amount = listed_amount(query, *site);
		if (amount.count)
			write_site(&writer, *site, amount);
	}
	if (has_leaks) {
		write_resource(&writer, "# Resource - ", ":");
		fprintf(out, "# %" PRIu64 " block(s) leaked with total size of %" PRIu64 " bytes\n",
			total.count, total.bytes);
	}
	array_free(&writer.labels);
	array_free(&writer.text);
	return NULL;
}

const struct exporter rtrace_exporter = {
	.name = "rtrace",
	.needs = MISSING_UNFREED,
	.summary = "sp-rtrace's text, grouped and resolved",
	.write = write_rtrace,
};
