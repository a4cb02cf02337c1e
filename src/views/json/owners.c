/// Writes the key `owners` of `report --json`: who had the resident memory, largest first.
#include "query/owners.h"
#include "base/memory.h"
#include "query/packages.h"
#include "views/json/document.h"

void json_put_owners(struct json_writer *json, const struct query *query, size_t limit)
{
	SCOPED(owners) struct owners *owners = owners_new(query);
	json_begin_list(json, "owners");
	for (size_t i = 0; i < LESSER(owners->rows.count, limit); i++) {
		const struct owner *owner = &owners->rows.items[i];
		const struct label *label = owner->label ? stacks_label(query->stacks, owner->label) : NULL;
		const char *file = label ? label->file : owner->path;
		json_begin_object(json, NULL);
		json_put_text(json, "function", owner->name);
		if (*file)
			json_put_text(json, "file", file);
		else
			json_put_null(json, "file");
		if (label && label->line)
			json_put_count(json, "line", label->line);
		else
			json_put_null(json, "line");
		if (label && *label->module)
			json_put_text(json, "module", label->module);
		json_put_reading(json, "resident", value_bytes(&owner->resident));
		json_put_text(json, "part", ledger_part_names[owner->part].key);
		SCOPED(memory) char *through = label ? package_call_of(query->stacks, owner->site) : NULL;
		if (through && *through)
			json_put_text(json, "through", through);
		if (*owner->note)
			json_put_text(json, "note", owner->note);
		json_end_object(json);
	}
	json_end_list(json);
}

void write_owners(const struct document *document)
{
	json_put_owners(document->json, document->query, document->site_limit);
}
