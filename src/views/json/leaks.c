/// Writes the key `leaks` of `report --json`: the totals by class, the suppressions used, and the holders.
#include "query/leaks.h"
#include "views/json/document.h"

static void put_amount(struct json_writer *json, struct amount amount)
{
	json_put_count(json, "bytes", amount.bytes);
	json_put_count(json, "blocks", amount.count);
}

static void put_total(struct json_writer *json, const char *key, struct amount amount)
{
	json_begin_object(json, key);
	put_amount(json, amount);
	json_end_object(json);
}

static void write_roots(const struct document *document)
{
	static const char *const kinds[HOLDER_KIND_COUNT] = { "global", "stack", "thread_local", "mapping" };
	struct json_writer *json = document->json;
	SCOPED(holder_totals) struct holder_totals *holders = holder_totals_new(document->query);
	size_t shown = LESSER(holders->all.count, document->site_limit);
	json_put_count(json, "holders_omitted", holders->all.count - shown);
	json_begin_list(json, "holders");
	for (size_t i = 0; i < shown; i++) {
		const struct holder_total *held = &holders->all.items[i];
		json_begin_object(json, NULL);
		json_put_text(json, "kind", kinds[held->kind]);
		json_put_text(json, "name", held->name);
		if (*held->module)
			json_put_text(json, "module", held->module);
		put_amount(json, held->amount);
		json_put_text(json, "function", stacks_label(document->query->stacks, held->place)->name);
		json_end_object(json);
	}
	json_end_list(json);
}

void write_leaks(const struct document *document)
{
	struct json_writer *json = document->json;
	const struct query *query = document->query;
	if (!query_supports(query, &metric_lost))
		return;
	SCOPED(leak_totals) struct leak_totals totals = leak_totals_of(query);
	json_begin_object(json, "leaks");
	for (int leak_class = 0; leak_class < LEAK_CLASS_COUNT; leak_class++)
		put_total(json, leak_class_metrics[leak_class].name, totals.classes[leak_class]);
	put_total(json, "suppressed", totals.suppressed);
	put_total(json, "unscanned", totals.unscanned);
	json_put_seconds(json, "scan_seconds", query->profile->leak_check.scan_ns);
	json_put_count(json, "scanned_bytes", query->profile->leak_check.scanned_bytes);
	json_begin_list(json, "suppressions");
	ARRAY_EACH(use, &totals.rules) {
		json_begin_object(json, NULL);
		json_put_text(json, "name", use->name);
		put_amount(json, use->amount);
		json_end_object(json);
	}
	json_end_list(json);
	json_begin_list(json, "unused_suppressions");
	ARRAY_EACH(name, &totals.unused_rules)
		json_put_text(json, NULL, *name);
	json_end_list(json);
	write_roots(document);
	json_end_object(json);
}
