/// How a process finds its collector: it connects, says hello, and gets the shared memory's descriptor.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/// Its value is "SECRETS:UID:SOCKET". The collector listens on that path, and on the same abstract name:
/// one is out of reach in a new mount namespace, and the other in a new network namespace.
#define ADDRESS_VARIABLE "HEAPTALLY_COLLECTOR"

enum {
	SECRET_LENGTH = 16,
	ADDRESS_MAX_BYTES = 160,
	MAX_TRACKER_MODULES = 16,
	TRACKER_PATHS_BYTES = 2048,
	HANDSHAKE_LIMIT_S = 5
};

struct address {
	char token[SECRET_LENGTH]; ///< By which a process of another user is let in.
	/// By which the collector is known. Anybody may take its socket's name once it has gone.
	char proof[SECRET_LENGTH];
	uint32_t uid; ///< The collector's, so that another user cannot pose as it.
	char path[sizeof((struct sockaddr_un *)0)->sun_path - 1];
};

struct hello {
	uint32_t version;
	char token[SECRET_LENGTH];
};

struct welcome {
	int32_t pid; ///< The caller's, as the collector sees it.
	bool is_rank; ///< It is the first process of one of the ranks that share the collector.
	char proof[SECRET_LENGTH];
	/// Libraries to load, each ended by a NUL. They are not on the control page, which any process can
	/// change.
	char tracker_paths[TRACKER_PATHS_BYTES];
};

/// Takes as long wherever they differ.
static inline bool secrets_agree(const char a[SECRET_LENGTH], const char b[SECRET_LENGTH])
{
	unsigned difference = 0;
	for (size_t i = 0; i < SECRET_LENGTH; i++)
		difference |= (unsigned)(a[i] ^ b[i]);
	return !difference;
}

bool address_parse(const char *text, struct address *out);
socklen_t address_socket_name(const struct address *address, bool abstract, struct sockaddr_un *out);

/// Returns the shared memory's descriptor, or -1. Uses no libc state.
int handshake(const struct address *address, struct welcome *welcome);
/// Gives the collector a copy of the descriptor of this process's memory, and waits until it has it.
void handshake_share_memory_fd(const struct address *address, int memory);
