/// Tells whether the resident size has been rising or level.
#include "measure/rss_trend.h"

#include "base/macros.h"

#include <string.h>

enum {
	LEVEL_NOISE_BYTES = 64 << 10,
	RISE_BYTES = 4 << 20, ///< Growth below this size is not worth a word.
	RISE_MEMORY_US = 250 * 1000,
};

void rss_trend_add(struct rss_trend *trend, uint64_t bytes, uint64_t margin_bytes, uint64_t now_ns,
		   uint64_t next_sample_us)
{
	if (bytes > trend->level_bytes + GREATER(margin_bytes / 32, LEVEL_NOISE_BYTES) ||
	    bytes + margin_bytes < trend->level_bytes) {
		trend->level_bytes = bytes;
		trend->level_since_ns = now_ns;
	}
	trend->last_bytes = bytes;
	if (bytes + margin_bytes >= trend->highest_bytes) {
		bool is_rising = bytes > GREATER(trend->highest_bytes + margin_bytes, RISE_BYTES);
		trend->rising_until_us = is_rising ? next_sample_us + RISE_MEMORY_US : 0;
		trend->highest_bytes = GREATER(trend->highest_bytes, bytes);
	}
}

void rss_trend_note_sudden_end(const struct rss_trend *trend, struct profile *profile, uint32_t row,
			       uint64_t now_us)
{
	const struct process *process = &profile->processes.items[row];
	const char *name = basename(profile_text(profile, process->executable));
	if (!trend->highest_bytes && row == 1)
		profile_note(profile, "sudden_end", row,
			     "%s ended before its resident memory could be measured; --pages would catch it.",
			     name);
	else if (now_us < trend->rising_until_us &&
		 process->resident_peak_bytes >= GREATER(trend->highest_bytes / 4, RISE_BYTES))
		profile_note(profile, "sudden_end", row,
			     "%s ended too suddenly for a last measurement while memory was growing, so the "
			     "true peak may be higher; --pages would catch it.",
			     name);
}
