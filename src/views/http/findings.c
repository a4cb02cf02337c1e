/// Answers the web view's request for findings, the likely problems that a profile shows.
#include "query/findings/findings.h"
#include "views/http/answer.h"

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
		json_end_object(json);
	}
	json_end_list(json);
	return NULL;
}
