/// Merges the smallest call stacks into their callers when a run has too many.
#include "account/stack_limit.h"

#include "account/own_peaks.h"
#include "account/renumber.h"
#include "base/memory.h"
#include "base/units.h"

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
static uint64_t *node_weights(struct accounts *accounts)
{
	SCOPED(memory) uint64_t *sites = site_weights(accounts);
	uint64_t *weights = NEW_ARRAY(uint64_t, accounts->trie.count);
	for (uint32_t site = 1; site < accounts->site_count; site++)
		weights[accounts->sites[site].node] += sites[site];
	for (uint32_t node = accounts->trie.count; --node;)
		weights[accounts->trie.nodes[node].parent] += weights[node];
	return weights;
}

static void keep_heaviest_nodes(struct accounts *accounts, size_t wanted, uint32_t merged_frame)
{
	SCOPED(memory) uint64_t *weights = node_weights(accounts);
	uint64_t threshold = weight_threshold(weights, accounts->trie.count, wanted);
	struct trie old = accounts->trie;
	SCOPED(memory) uint32_t *new_nodes = NEW_ARRAY(uint32_t, old.count);
	SCOPED(memory) bool *kept = NEW_ARRAY(bool, old.count);
	kept[0] = true;
	// A thread describes its next stack by how it differs from its latest.
	ARRAY_EACH(thread, &accounts->threads)
		for (uint32_t node = thread->node; thread->is_active && !kept[node];
		     node = old.nodes[node].parent)
			kept[node] = true;

	trie_init(&accounts->trie, old.capacity);
	for (uint32_t node = 1; node < old.count; node++) {
		uint32_t parent = new_nodes[old.nodes[node].parent];
		kept[node] |= weights[node] > threshold;
		new_nodes[node] =
			kept[node] ? trie_child(&accounts->trie, parent, old.nodes[node].frame) : parent;
	}
	trie_free(&old);
	// Each merged leaf takes the place of at least one node that has gone, so there is room.
	sites_renumber(accounts, move_to_kept_caller,
		       &(struct pruning){ &accounts->trie, merged_frame, new_nodes, kept },
		       (struct renumbering){ .nodes = new_nodes });
}

bool stack_limit_enforce(struct accounts *accounts, uint32_t merged_frame)
{

	profile_note(accounts->profile, "merged_stacks", 0,
		     "The run had more distinct stacks than the budget of %s (--max-stacks), so the smallest "
		     "were merged into their callers. Totals are exact.",
		     format_count(accounts->site_capacity).text);
	own_peaks_update(accounts);
	size_t wanted = accounts->trie.count;
	do {
		wanted = LESSER(wanted, (size_t)accounts->trie.count) / 2;
		keep_heaviest_nodes(accounts, wanted, merged_frame);
	} while (wanted && (accounts->site_count > accounts->site_capacity / 4 * 3 ||
			    accounts->trie.count > accounts->trie.capacity / 4 * 3));
	return !stack_limit_is_reached(accounts);
}
