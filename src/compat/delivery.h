/// Lets a front end record with heaptally's own commands, and have the profile written in its tool's format.
///
/// The collector writes those files, so they exist when the program's end is seen, and after each snapshot.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

enum {
	STATUS_NOT_DELIVERED = 125
};

struct delivery {
	/// Runs in the collector, and takes over `profile`. It reports its own failures. May be NULL.
	void (*write)(struct profile *profile, bool is_final, void *context);
	void *context;
	/// Learns the first process's id, once the collector is ready. May be NULL.
	void (*announce)(int32_t pid, void *context);
	bool is_mute; ///< The collector need not keep standard error open.
	/// Runs in the collector once the event log is whole. May be NULL.
	void (*conclude)(void *context);
};

/// For main(), before any front end runs. `call` runs a command of heaptally, and returns its status.
void delivery_set_host(int (*call)(char *const *arguments));

/// Runs `heaptally ARGUMENTS...` in this process. `delivery` may be NULL.
int delivery_call(const struct text_list *arguments, const struct delivery *delivery);
/// Adds `pid` to the words of a `collect`, and calls it with `answer_fd` for its output. Closes that.
int delivery_collect(struct text_list *arguments, const struct delivery *delivery, int32_t pid,
		     int answer_fd);
/// Becomes the program, and returns only if that fails. First, `start` runs in a process that is no child of
/// the caller, and passes its first two arguments to delivery_collect().
MUST_USE struct error *delivery_exec(char *const *command,
				     int (*start)(int32_t pid, int answer_fd, void *context), void *context);
/// Adds a word that lasts as long as the process.
PRINTF(2) void delivery_add_word(struct text_list *arguments, const char *format, ...);
/// Says on standard error why a file was not written, and makes delivery_call() fail. Takes over `err`.
void delivery_fail(struct error *err);

/// For whoever starts the collector.
void delivery_announce(int32_t pid);
/// For the collector.
bool delivery_needs_stderr(void);
void delivery_conclude(void);
/// For the collector, with each profile that has its names. Passes on the last, and those with a new
/// snapshot.
void delivery_offer(const struct profile *profile, bool is_final);
