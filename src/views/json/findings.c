/// Writes the key `findings` of `report --json`: the likely problems, each with a remedy.
#include "query/findings/findings.h"
#include "base/memory.h"
#include "views/json/document.h"

void write_findings(const struct document *document)
{
	struct json_writer *json = document->json;
	SCOPED(findings) struct findings *findings = findings_new(document->query);
	json_begin_list(json, "findings");
	ARRAY_EACH(finding, findings) {
		const struct label *place = stacks_label(document->query->stacks, finding->place);
		SCOPED(memory)
		char *text = string_format("%s%s%s %s", place->name, finding->place ? ": " : "",
					   finding->evidence, finding->remedy);
		json_begin_object(json, NULL);
		json_put_text(json, "kind", finding->kind);
		json_put_text(json, "text", text);
		json_put_count(json, "bytes", finding->bytes);
		json_put_count(json, "calls", finding->calls);
		if (finding->place)
			json_put_text(json, "function", place->name);
		if (*place->file) {
			json_put_text(json, "file", place->file);
			json_put_count(json, "line", place->line);
		}
		json_put_text(json, "remedy", finding->remedy);
		json_end_object(json);
	}
	json_end_list(json);
}
