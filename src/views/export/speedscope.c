/// speedscope's own format: one weighted sample for each stack.
#include "base/memory.h"
#include "query/walk.h"
#include "views/export/exporter.h"
#include "views/export/text.h"
#include "views/json/writer.h"

struct sampler {
	struct json_writer *json;
	ARRAY(uint32_t) stack; ///< Of indexes in `frames`.
	ARRAY(uint32_t) frames; ///< Labels.
	ARRAY(uint64_t) weights;
	struct map frame_numbers;
	uint64_t total;
};

static bool write_sample(const struct branch *branch, void *context)
{
	struct sampler *sampler = context;
	uint32_t label = branch->depth ? branch->label : LABEL_NO_STACK;
	if (!branch->depth && !branch->self_weight)
		return true;
	if (!map_get(&sampler->frame_numbers, label))
		map_put(&sampler->frame_numbers, label, (uint32_t)array_add(&sampler->frames, label) + 1);
	sampler->stack.count = branch->depth ? branch->depth - 1 : 0;
	array_add(&sampler->stack, map_get(&sampler->frame_numbers, label) - 1);
	if (!branch->self_weight)
		return true;

	json_begin_list(sampler->json, NULL);
	ARRAY_EACH(frame, &sampler->stack)
		json_put_count(sampler->json, NULL, *frame);
	json_end_list(sampler->json);
	array_add(&sampler->weights, branch->self_weight);
	sampler->total += branch->self_weight;
	return !ferror(sampler->json->out);
}

static void write_frames(struct json_writer *json, const struct stacks *stacks, const struct sampler *sampler)
{
	json_begin_object(json, "shared");
	json_begin_list(json, "frames");
	ARRAY_EACH(row, &sampler->frames) {
		const struct label *label = stacks_label(stacks, *row);
		json_begin_object(json, NULL);
		json_put_text(json, "name", label->name);
		if (*label->file)
			json_put_text(json, "file", label->file);
		if (label->line)
			json_put_count(json, "line", label->line);
		json_end_object(json);
	}
	json_end_list(json);
	json_end_object(json);
}

static struct error *write_speedscope(const struct query *query, const struct export_options *options,
				      FILE *out)
{
	SCOPED(memory) char *title = export_title(query);
	struct json_writer json = { out, 1 };
	struct sampler sampler = { &json };
	json_begin_object(&json, NULL);
	json_put_text(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_put_text(&json, "name", title);
	json_put_text(&json, "exporter", "heaptally");
	json_begin_list(&json, "profiles");
	json_begin_object(&json, NULL);
	json_put_text(&json, "type", "sampled");
	json_put_text(&json, "name", title);
	json_put_text(&json, "unit", query_reading(query, &(struct value){ 0 }).is_bytes ? "bytes" : "none");
	json_begin_list(&json, "samples");
	walk_tree(query,
		  &(struct tree_options){ .lines = options->lines, .fold_wrappers = options->fold_wrappers },
		  write_sample, &sampler);
	json_end_list(&json);
	json_begin_list(&json, "weights");
	ARRAY_EACH(weight, &sampler.weights)
		json_put_count(&json, NULL, *weight);
	json_end_list(&json);
	json_put_count(&json, "startValue", 0);
	json_put_count(&json, "endValue", sampler.total);
	json_end_object(&json);
	json_end_list(&json);
	write_frames(&json, query->stacks, &sampler);
	json_end_object(&json);

	array_free(&sampler.stack);
	array_free(&sampler.frames);
	array_free(&sampler.weights);
	map_free(&sampler.frame_numbers);
	return NULL;
}

const struct exporter speedscope_exporter = {
	.name = "speedscope",
	.summary = "stacks for the speedscope viewer",
	.write = write_speedscope,
};
