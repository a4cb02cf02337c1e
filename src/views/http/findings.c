/// Answers the web view's request for findings, the likely problems that a profile shows.
#include "query/findings/findings.h"
#include "base/memory.h"
#include "views/http/answer.h"

static void put_snapshot(const struct answer *answer, const char *key, uint64_t time)
{
	const struct profile *profile = answer->query->profile;
	SCOPED(array) struct row_list snapshots = { 0 };
	snapshots_with_holders(profile, &snapshots);
	ARRAY_EACH(row, &snapshots) {
		if (profile->moments.items[*row].time != time)
			continue;
		SCOPED(memory) char *address = moment_address(profile, *row);
		json_put_text(answer->json, key, address);
		return;
	}
}

struct error *answer_findings(const struct answer *answer)
{
	struct json_writer *json = answer->json;
	SCOPED(findings) struct findings *findings = findings_new(answer->query);
	json_begin_list(json, "findings");
	ARRAY_EACH(finding, findings) {
		json_begin_object(json, NULL);
		json_put_text(json, "kind", finding->kind);
		answer_put_label(answer, "label", answer->query->stacks, finding->place);
		json_put_text(json, "evidence", finding->evidence);
		json_put_text(json, "remedy", finding->remedy);
		if (finding->holder) {
			json_put_text(json, "holder", finding->holder);
			put_snapshot(answer, "from", finding->from_time);
			put_snapshot(answer, "to", finding->to_time);
		}
		json_end_object(json);
	}
	json_end_list(json);
	return NULL;
}
