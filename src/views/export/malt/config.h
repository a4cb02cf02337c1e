/// MALT's configuration keys, which its profiles repeat. Values are kept as the text that was checked.
#pragma once

#include "base/array.h"

/// Each is KEY(identifier, section, key, name in a profile of format 1.1 or NULL, kind, default).
#define MALT_KEYS(KEY) \
	KEY(TIME, "time", "enabled", "enabled", FLAG, "true") \
	KEY(POINTS, "time", "points", "points", NUMBER, "512") \
	KEY(LINEAR, "time", "linear-index", "linear", FLAG, "false") \
	KEY(STACKS, "stack", "enabled", "enabled", FLAG, "true") \
	KEY(MODE, "stack", "mode", "mode", WORD, "backtrace") \
	KEY(RESOLVE, "stack", "resolve", "resolve", FLAG, "true") \
	KEY(LIBUNWIND, "stack", "libunwind", "libunwind", FLAG, "false") \
	KEY(SKIP, "stack", "skip", "stackSkip", NUMBER, "4") \
	KEY(BUCKET, "stack", "addr2lineBucket", "addr2lineBucket", NUMBER, "350") \
	KEY(RESOLVERS, "stack", "addr2lineThreads", "addr2lineThreads", NUMBER, "8") \
	KEY(SAMPLING, "stack", "sampling", "sampling", FLAG, "false") \
	KEY(SAMPLING_BYTES, "stack", "samplingBw", "samplingBw", NUMBER, "4093") \
	KEY(SAMPLING_COUNT, "sampling", "count", NULL, NUMBER, "571") \
	KEY(HUGE_FILE, "addr2line", "huge", NULL, NUMBER, "52428800") \
	KEY(PYTHON, "python", "instru", "instru", FLAG, "true") \
	KEY(PYTHON_STACK, "python", "stack", "stack", WORD, "enter-exit") \
	KEY(PYTHON_MIX, "python", "mix", "mix", FLAG, "false") \
	KEY(PYTHON_OBJ, "python", "obj", "obj", FLAG, "true") \
	KEY(PYTHON_MEM, "python", "mem", "mem", FLAG, "true") \
	KEY(PYTHON_RAW, "python", "raw", "raw", FLAG, "true") \
	KEY(HIDE_IMPORTS, "python", "hide-imports", "hideImports", FLAG, "true") \
	KEY(PYTHON_MODE, "python", "mode", NULL, WORD, "profile") \
	KEY(C_MALLOC, "c", "malloc", NULL, FLAG, "true") \
	KEY(C_MMAP, "c", "mmap", NULL, FLAG, "true") \
	KEY(C_GPU, "c", "gpu-malloc", NULL, FLAG, "false") \
	KEY(NAME, "output", "name", "name", TEXT, "malt-%1-%2.%3") \
	KEY(LUA, "output", "lua", "lua", FLAG, "false") \
	KEY(JSON, "output", "json", "json", FLAG, "true") \
	KEY(CALLGRIND, "output", "callgrind", "callgrind", FLAG, "false") \
	KEY(INDENT, "output", "indent", "index", FLAG, "false") \
	KEY(INI, "output", "config", "dumpConfig", FLAG, "false") \
	KEY(VERBOSITY, "output", "verbosity", "verbosity", WORD, "default") \
	KEY(STACK_TREE, "output", "stack-tree", "stackTree", FLAG, "false") \
	KEY(LOOP_SUPPRESS, "output", "loop-suppress", "loopSuppress", FLAG, "false") \
	KEY(FORMAT, "output", "format-version", NULL, WORD, "1.1") \
	KEY(MAX_STACK, "max-stack", "enabled", "enabled", FLAG, "true") \
	KEY(SIZE_MAP, "distr", "alloc-size", "allocSize", FLAG, "true") \
	KEY(REALLOC_JUMP, "distr", "realloc-jump", "reallocJump", FLAG, "true") \
	KEY(TRACE, "trace", "enabled", NULL, FLAG, "false") \
	KEY(HIDDEN, "info", "hidden", "hidden", FLAG, "false") \
	KEY(EXE, "filter", "exe", "exe", TEXT, "") \
	KEY(CHILDREN, "filter", "childs", "childs", FLAG, "true") \
	KEY(ENABLED, "filter", "enabled", "enabled", FLAG, "true") \
	KEY(RANKS, "filter", "ranks", "ranks", TEXT, "") \
	KEY(ON_SIGNAL, "dump", "on-signal", "onSignal", TEXT, "") \
	KEY(AFTER_SECONDS, "dump", "after-seconds", "afterSeconds", NUMBER, "0") \
	KEY(ON_SYSTEM, "dump", "on-sys-full-at", "onSysFullAt", SIZE, "") \
	KEY(ON_RESIDENT, "dump", "on-app-using-rss", "onAppUsingRss", SIZE, "") \
	KEY(ON_VIRTUAL, "dump", "on-app-using-virt", "onAppUsingVirt", SIZE, "") \
	KEY(ON_REQUESTED, "dump", "on-app-using-req", "onAppUsingReq", SIZE, "") \
	KEY(ON_STACK, "dump", "on-thread-stack-using", "onThreadStackUsing", SIZE, "") \
	KEY(ON_COUNT, "dump", "on-alloc-count", "onAllocCount", SIZE, "") \
	KEY(WATCH_DOG, "dump", "watch-dog", "watchDog", FLAG, "false") \
	KEY(NM, "tools", "nm", "nm", FLAG, "true") \
	KEY(NM_MAX_SIZE, "tools", "nm-max-size", "nmMaxSize", SIZE, "50M")

enum malt_key {
#define KEY_IDENTIFIER(identifier, ...) MALT_##identifier,
	MALT_KEYS(KEY_IDENTIFIER) MALT_KEY_COUNT
#undef KEY_IDENTIFIER
};

enum malt_kind {
	MALT_KIND_FLAG, ///< "true" or "false".
	MALT_KIND_NUMBER, ///< Decimal digits.
	MALT_KIND_WORD, ///< One of a few, in lower case.
	MALT_KIND_SIZE, ///< A size, a percentage, or empty.
	MALT_KIND_TEXT,
};

struct malt_key_spec {
	const char *section, *name, *json_name;
	enum malt_kind kind;
	const char *default_value;
};

/// The keys of a section are together.
extern const struct malt_key_spec malt_keys[MALT_KEY_COUNT];

struct malt_key_name {
	const char *section, *name;
};

/// What a profile of format 1.6 calls the key. Settings may have either name.
struct malt_key_name malt_newer_name(enum malt_key key);

/// A zeroed one holds the defaults.
struct malt_config {
	char *values[MALT_KEY_COUNT]; ///< Owned. NULL where the key was not set.
};

const char *malt_text(const struct malt_config *config, enum malt_key key);
bool malt_flag(const struct malt_config *config, enum malt_key key);
uint64_t malt_number(const struct malt_config *config, enum malt_key key);
bool malt_is(const struct malt_config *config, enum malt_key key, const char *word);
void drop_malt_config(struct malt_config *config);
