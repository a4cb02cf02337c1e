/// The agent's state for the whole process. The functions that start and stop it are in agent/startup.c. An
/// image is one address space: a process gets a new one with each fork and exec.
#pragma once

#include "agent/core/nolibc.h"
#include "wire/attach.h"
#include "wire/environment.h"
#include "wire/handshake.h"
#include "wire/shared.h"

/// Set in `code_version` once a runtime has frames of its own, and in no thread's copy of it. So the one
/// comparison of the two also leads every site to runtimes/scripts.h.
#define CODE_HAS_SCRIPTS (UINT32_C(1) << 31)

struct agent {
	/// These two point into the control page while recording. They are never NULL.
	const _Atomic uint32_t *mode;
	_Atomic uint32_t *sole_writer;
	/// On a page that every kind of fork wipes. Small, above 0, and different in each child.
	_Atomic uintptr_t *generation;
	/// The dynamic loader's code.
	uintptr_t loader_start, loader_bytes;
	/// Changes whenever code is unloaded, after which what threads remember of stacks is void.
	_Atomic uint32_t code_version;
	struct wire_settings settings;

	struct control *control;
	uint32_t image;
	int32_t pid; ///< As the collector sees it; 0 if unknown.
	int32_t own_pid; ///< As getpid() gives it.
	bool is_attached; ///< `heaptally attach` started this recording.
	bool is_excluded; ///< By the user's filters. It still reports its children.
	struct address address;
	struct injection injection;
};

extern HIDDEN struct agent agent;

/// Connects on first use, and anew in a forked child. False if this process is not being recorded.
/// The first caller gets `*must_announce` set, and must then call agent_announce() or agent_stop().
bool agent_prepare(bool *must_announce);
struct thread;
/// Writes the image's first records, and lets the other threads go on.
void agent_announce(struct thread *self);
/// For `attach`: forgets the last recording, if that is over, and starts one with the collector at `address`.
enum attach_outcome agent_reconnect(const char address[ADDRESS_MAX_BYTES]);
/// Ends the recording of this process. The program runs on.
void agent_stop(void);
/// Whether the recording has been reached and still goes on.
bool agent_is_recording(void);
/// Whether the caller shares this memory from another process, as a vfork child does.
bool agent_in_vfork_child(void);
/// A process id of this namespace as the collector sees it, or 0 if that is unknown.
int32_t agent_translate_pid(int32_t pid);
