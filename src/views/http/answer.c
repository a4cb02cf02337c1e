/// Dispatches the web view's requests to the functions that answer them.
#include "views/http/answer.h"

#include "base/memory.h"
#include "query/branches.h"

#include <assert.h>
#include <stddef.h>
#include <string.h>

static struct error *answer_labels(const struct answer *answer);

// clang-format off
static const struct topic {
	const char *name;
	struct error *(*write)(const struct answer *answer);
} topics[] = {
	{ "run", answer_run },
	{ "timeline", answer_timeline },
	{ "totals", answer_totals },
	{ "ranking", answer_ranking },
	{ "sites", answer_sites },
	{ "tree", answer_tree },
	{ "changes", answer_changes },
	{ "search", answer_search },
	{ "members", answer_members },
	{ "leftovers", answer_leftovers },
	{ "functions", answer_functions },
	{ "graph", answer_graph },
	{ "lines", answer_lines },
	{ "source", answer_source },
	{ "ledgers", answer_ledgers },
	{ "heaps", answer_heaps },
	{ "shapes", answer_size_lifetime },
	{ "growth", answer_growth },
	{ "leaks", answer_leaks },
	{ "holders", answer_holders },
	{ "holder_changes", answer_holder_changes },
	{ "findings", answer_findings },
	{ "report", answer_report },
	{ "labels", answer_labels },
};

static const struct filter {
	const char *name;
	size_t offset; ///< Of a `struct text_list`.
	bool is_of_processes;
} filters[] = {
	{ "process", offsetof(struct selection, processes), true },
	{ "thread", offsetof(struct selection, threads) },
	{ "rank", offsetof(struct selection, ranks), true },
	{ "context", offsetof(struct selection, contexts) },
	{ "focus", offsetof(struct selection, focus) },
	{ "ignore", offsetof(struct selection, ignore) },
	{ "with", offsetof(struct selection, with) },
	{ "without", offsetof(struct selection, without) },
	{ "under", offsetof(struct selection, under) },
	{ "outside", offsetof(struct selection, outside) },
};
// clang-format on

const char *question_get(const struct question *question, const char *name)
{
	ARRAY_EACH(parameter, &question->parameters)
		if (strcmp(parameter->name, name) == 0 && *parameter->value)
			return parameter->value;
	return NULL;
}

void question_add(struct question *question, const char *name, const char *value)
{
	if (value)
		array_add(&question->parameters, { name, value });
}

static struct text_list *filter_words(const struct selection *selection, const struct filter *filter)
{
	return (struct text_list *)((const char *)selection + filter->offset);
}

void question_add_filters(struct question *question, const struct selection *selection, bool of_processes)
{
	for (size_t i = 0; i < LENGTH(filters); i++)
		ARRAY_EACH(word, filter_words(selection, &filters[i]))
			if (!of_processes || filters[i].is_of_processes)
				question_add(question, filters[i].name, *word);
}

static void drop_selection(struct selection *selection)
{
	for (size_t i = 0; i < LENGTH(filters); i++)
		array_free(filter_words(selection, &filters[i]));
}

static struct selection selection_of(const struct question *question)
{
	struct selection selection = {
		.metric = question_get(question, "metric"),
		.resource = question_get(question, "resource"),
		.at = question_get(question, "at"),
		.from = question_get(question, "from"),
		.to = question_get(question, "to"),
		.allows_nearest_peak = true,
	};
	ARRAY_EACH(parameter, &question->parameters)
		for (size_t i = 0; i < LENGTH(filters); i++)
			if (strcmp(parameter->name, filters[i].name) == 0)
				array_add(filter_words(&selection, &filters[i]), parameter->value);
	return selection;
}

static struct error *answer_write(const struct question *question, struct label_table *label_table,
				  bool for_file, struct json_writer *json)
{
	const struct topic *topic = topics;
	while (strcmp(topic->name, question->topic) != 0)
		if (++topic == topics + LENGTH(topics))
			return error_new("there is no topic '%s'", question->topic);

	SCOPED(selection) struct selection selection = selection_of(question);
	SCOPED(query) struct query *query = NULL;
	TRY(query_new(label_table->viewed->analysis, &selection, &query));
	return topic->write(&(struct answer){
		.viewed = label_table->viewed,
		.question = question,
		.selection = &selection,
		.query = query,
		.frames = { .bottom_up = question_get(question, "up"),
			    .fold_wrappers = !question_get(question, "wrappers") },
		.for_file = for_file,
		.json = json,
		.label_table = label_table,
	});
}

static size_t own_label_count(const struct viewed_profile *viewed)
{
	return viewed->analysis->stacks->labels.count;
}

static size_t label_count(const struct viewed_profile *viewed)
{
	return own_label_count(viewed) + (viewed->baseline ? viewed->baseline->stacks->labels.count : 0);
}

struct label_table label_table_open(const struct viewed_profile *viewed)
{
	return (struct label_table){ viewed, NEW_ARRAY(bool, label_count(viewed)) };
}

static void label_table_write(const struct label_table *label_table, struct json_writer *json)
{
	const struct viewed_profile *viewed = label_table->viewed;
	size_t own_count = own_label_count(viewed), count = label_count(viewed);
	json_begin_list(json, "labels");
	for (uint32_t i = 1; i < count; i++) {
		if (!label_table->used[i])
			continue;
		const struct label *label =
			i < own_count ? stacks_label(viewed->analysis->stacks, i)
				      : stacks_label(viewed->baseline->stacks, i - (uint32_t)own_count);
		json_begin_list(json, NULL);
		json_put_count(json, NULL, i);
		json_put_text(json, NULL, label->name);
		json_put_text(json, NULL, label->file);
		json_put_count(json, NULL, label->line);
		json_put_text(json, NULL, label->module);
		json_put_count(json, NULL, label->language);
		json_put_count(json, NULL, label->flags);
		json_put_count(json, NULL, label_key(label, KEY_NAME));
		json_put_count(json, NULL, label_key(label, KEY_LINE));
		json_put_count(json, NULL, label_key(label, KEY_FUNCTION));
		json_end_list(json);
	}
	json_end_list(json);
}

static struct error *answer_labels(const struct answer *answer)
{
	label_table_write(answer->label_table, answer->json);
	return NULL;
}

static void open_text(struct json_writer *json, char **text, size_t *size)
{
	*json = (struct json_writer){ .out = open_memstream(text, size) };
	assert(json->out);
	json_begin_object(json, NULL);
}

char *answer_text(const struct question *question, struct label_table *label_table, bool for_file)
{
	char *text = NULL;
	size_t size = 0;
	struct json_writer json;
	open_text(&json, &text, &size);
	SCOPED(error) struct error *err = answer_write(question, label_table, for_file, &json);
	if (err) {
		fclose(json.out);
		free(text);
		open_text(&json, &text, &size);
		json_put_text(&json, "error", error_text(err));
	} else if (!for_file) {
		label_table_write(label_table, &json);
		json_put_count(&json, "generation", label_table->viewed->generation);
	}
	json_end_object(&json);
	fclose(json.out);
	return text;
}

void drop_label_table(struct label_table *label_table)
{
	free(label_table->used);
}

void answer_put_label(const struct answer *answer, const char *key, const struct stacks *stacks,
		      uint32_t label)
{
	bool own = stacks == answer->viewed->analysis->stacks;
	size_t number = own || !label ? label : label + own_label_count(answer->viewed);
	answer->label_table->used[number] = true;
	json_put_count(answer->json, key, number);
}

struct error *answer_get_label(const struct answer *answer, const char *name, uint32_t *out)
{
	const char *text = question_get(answer->question, name);
	uint64_t number = 0;
	TRY(error_wrap(parse_count(text ? text : "", &number), "%s", name));
	if (!number || number >= own_label_count(answer->viewed))
		return error_new("the profile has no %s %s", name, text);
	*out = (uint32_t)number;
	return NULL;
}
