/// What the files that write MALT's profile share. Private to this folder.
#pragma once

#include "query/paths.h"
#include "views/export/malt/malt.h"
#include "views/json/writer.h"

struct malt_writer {
	struct json_writer json;
	const struct profile *profile;
	const struct malt_options *options;
	const struct query *heap;
	const struct query *all; ///< With any mappings.
	bool is_newer; ///< The format is 1.6, which has figures of GPUs too.
	bool *selected; ///< By site: whether it is in `all`.
	bool *used_labels; ///< Those that need a row in `sites.instr`.
};

/// How MALT names a frame. Notes that the label is used. LABEL_NONE stands for an unknown caller.
struct figure malt_address(struct malt_writer *writer, uint32_t label);

/// `stacks` and `leaks`.
void malt_write_stacks(struct malt_writer *writer);
/// The same figures as a file for callgrind's readers.
void malt_write_call_graph(const struct malt_writer *writer, FILE *out);
/// `sites`. It comes after all that has addresses.
void malt_write_sites(struct malt_writer *writer);
/// `timeline` and `scatter`.
void malt_write_charts(struct malt_writer *writer);
/// `threads`, `memStats` and `domains`.
void malt_write_statistics(struct malt_writer *writer);

static inline uint64_t mean_bytes(struct amount amount)
{
	return amount.count ? amount.bytes / amount.count : 0;
}

/// The middle of a bin's class of lifetimes.
static inline uint64_t bin_lifetime_ns(const struct histogram_bin *bin)
{
	const uint64_t shortest_class_ns = 1024000;
	return bin->lifetime_class ? shortest_class_ns * 3 / 4 << LESSER(bin->lifetime_class, 40)
				   : shortest_class_ns / 2;
}
