/// Writes the totals of resources other than memory, and those that were not released, in `report --json`.
#include "base/memory.h"
#include "query/groups.h"
#include "query/unreleased.h"
#include "views/json/document.h"

#include <inttypes.h>

void write_resources(const struct document *document)
{
	struct json_writer *json = document->json;
	const struct profile *profile = document->query->profile;
	json_begin_list(json, "resources");
	ARRAY_EACH(resource, &profile->resources) {
		if (resource->is_unlisted)
			continue;
		struct amount allocated = { 0 }, unfreed = { 0 };
		ROWS_EACH(site, &profile->sites) {
			if (site->resource == resource - profile->resources.items) {
				amount_add(&allocated, site->allocated);
				amount_add(&unfreed, site->unfreed);
			}
		}
		json_begin_object(json, NULL);
		json_put_text(json, "name", profile_text(profile, resource->name));
		json_put_text(json, "description", profile_text(profile, resource->description));
		json_put_bool(json, "sized", resource->sized);
		if (resource->perf_kind) {
			json_put_count(json, "samples", allocated.count);
			json_put_count(json, "period", allocated.bytes);
		}
		if (!(resource->missing & metric_calls.needs))
			json_put_count(json, "calls", allocated.count);
		if (!(resource->missing & metric_bytes.needs))
			json_put_count(json, "bytes", allocated.bytes);
		if (!(resource->missing & metric_peak.needs))
			json_put_count(json, "peak", resource->peak_bytes);
		if (!(resource->missing & metric_unfreed.needs))
			json_put_count(json, "unfreed", unfreed.bytes);
		json_end_object(json);
	}
	json_end_list(json);
}

static void write_unreleased_row(struct json_writer *json, const struct query *query,
				 const struct unreleased *row)
{
	const struct profile *profile = query->profile;
	SCOPED(memory) char *id = string_format(row->id > INT32_MAX ? "%#" PRIx64 : "%" PRIu64, row->id);
	json_begin_object(json, NULL);
	json_put_text(json, "id", id);
	json_put_text(json, "kind", unreleased_kind_name(row->kind));
	json_put_text(json, "text", profile_text(profile, row->text));
	json_put_count(json, "count", row->count);
	json_put_count(json, "bytes", row->bytes);
	json_put_integer(json, "pid", profile->processes.items[row->process].pid);
	if (row->site) {
		const struct label *owner =
			stacks_label(query->stacks, group_of(query, GROUP_OWNER, row->site));
		json_put_text(json, "entry", profile_text(profile, profile->sites.items[row->site].entry));
		json_put_text(json, "function", owner->name);
	}
	json_end_object(json);
}

void write_unreleased(const struct document *document)
{
	if (!resource_is_tracked(document->query->profile, document->query->resource))
		return;
	SCOPED(unreleased_rows)
	struct unreleased_rows unreleased_resources = unreleased_select(document->query);
	json_begin_list(document->json, "leftovers");
	ARRAY_EACH(row, &unreleased_resources.rows)
		write_unreleased_row(document->json, document->query, *row);
	json_end_list(document->json);
}
