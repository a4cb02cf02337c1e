#include "collect/accounts/stack_limit.h"

#include "base/memory.h"
#include "base/units.h"
#include "collect/accounts/renumber.h"
#include "collect/intake/reader.h"

struct pruning {
	struct trie *trie;
	uint32_t merged_frame;
	/// By old node: its new number if it is kept, or else that of its nearest caller that is.
	uint32_t *new_nodes;
	bool *kept;
};

static uint32_t move_to_kept_caller(void *context, uint32_t old_node, struct origin *origin)
{
	(void)origin;
	const struct pruning *pruning = context;
	uint32_t node = pruning->new_nodes[old_node];
	return pruning->kept[old_node] ? node : trie_child(pruning->trie, node, pruning->merged_frame);
}

/// The weight of all that was allocated at or below each node. The caller frees it.
static uint64_t *node_weights(const struct collector *collector)
{
	const struct accounts *accounts = collector->accounts;
	SCOPED(memory) uint64_t *sites = site_weights(collector);
	uint64_t *weights = NEW_ARRAY(uint64_t, accounts->trie.count);
	for (uint32_t site = 1; site < accounts->site_count; site++)
		weights[accounts->sites[site].node] += sites[site];
	for (uint32_t node = accounts->trie.count; --node;)
		weights[accounts->trie.nodes[node].parent] += weights[node];
	return weights;
}

static void keep_heaviest_nodes(struct collector *collector, size_t wanted)
{
	struct accounts *accounts = collector->accounts;
	SCOPED(memory) uint64_t *weights = node_weights(collector);
	uint64_t threshold = weight_threshold(weights, accounts->trie.count, wanted);
	struct trie old = accounts->trie;
	SCOPED(memory) uint32_t *new_nodes = NEW_ARRAY(uint32_t, old.count);
	SCOPED(memory) bool *kept = NEW_ARRAY(bool, old.count);
	kept[0] = true;
	// The threads' next records go on from their latest stacks.
	ARRAY_EACH(reader, &collector->readers)
		ARRAY_EACH(step, &(*reader)->path)
			kept[*step] = true;

	trie_init(&accounts->trie, old.capacity);
	for (uint32_t node = 1; node < old.count; node++) {
		uint32_t parent = new_nodes[old.nodes[node].parent];
		kept[node] |= weights[node] > threshold;
		new_nodes[node] =
			kept[node] ? trie_child(&accounts->trie, parent, old.nodes[node].frame) : parent;
	}
	trie_free(&old);
	ARRAY_EACH(reader, &collector->readers)
		ARRAY_EACH(step, &(*reader)->path)
			*step = new_nodes[*step];
	// Each merged leaf takes the place of at least one node that has gone, so there is room.
	sites_renumber(collector, move_to_kept_caller,
		       &(struct pruning){ &accounts->trie, code_map_special_frame(collector, FRAME_MERGED),
					  new_nodes, kept });
}

bool stack_limit_enforce(struct collector *collector)
{
	struct accounts *accounts = collector->accounts;
	collector_enter_batch(collector);
	profile_note(collector->profile, "merged_stacks", 0,
		     "The run had more distinct stacks than the budget of %s (--max-stacks), so the smallest "
		     "were merged into their callers. Totals are exact.",
		     format_count(accounts->site_capacity).text);
	size_t wanted = accounts->trie.count;
	do {
		wanted = LESSER(wanted, (size_t)accounts->trie.count) / 2;
		keep_heaviest_nodes(collector, wanted);
	} while (wanted && (accounts->site_count > accounts->site_capacity / 4 * 3 ||
			    accounts->trie.count > accounts->trie.capacity / 4 * 3));
	if (!stack_limit_is_reached(accounts))
		return true;
	collector_cut_short(collector, "budget", 0,
			    "--max-stacks is too small for the stacks that the threads were in");
	return false;
}
