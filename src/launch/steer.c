/// Sends the requests of `heaptally ctl` and `top` to a running collector.
#include "launch/steer.h"

#include "base/file.h"
#include "base/message.h"
#include "base/proc.h"
#include "wire/shared.h"

#include <signal.h>
#include <string.h>

#define MAPPING_PREFIX "/memfd:" MEMORY_NAME_PREFIX
#define DELETED_SUFFIX " (deleted)"

/// Anybody may take the socket's name once its collector has gone. Only root steers other users' recordings.
static bool may_be_collector(int fd)
{
	struct ucred peer;
	socklen_t size = sizeof peer;
	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       (!geteuid() || !peer.uid || peer.uid == geteuid());
}

static int connect_to(const struct address *address)
{
	for (int abstract = 1; abstract >= 0; abstract--) {
		struct sockaddr_un name;
		socklen_t size = address_socket_name(address, abstract, &name);
		SCOPED(fd) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
		if (fd >= 0 && connect(fd, (struct sockaddr *)&name, size) == 0 && may_be_collector(fd))
			return take_fd(&fd);
	}
	return -1;
}

/// A process may still map the memory of recordings that have ended.
static bool find_in_areas(const struct proc_areas *areas, struct address *out, bool *was_recorded)
{
	ARRAY_EACH(area, areas) {
		if (area->offset || strncmp(area->name, MAPPING_PREFIX, strlen(MAPPING_PREFIX)) != 0)
			continue;
		const char *path = area->name + strlen(MAPPING_PREFIX), *end = strstr(path, DELETED_SUFFIX);
		snprintf(out->path, sizeof out->path, "%.*s",
			 (int)(end ? (size_t)(end - path) : strlen(path)), path);
		*was_recorded = true;
		SCOPED(fd) int fd = connect_to(out);
		if (fd >= 0)
			return true;
	}
	return false;
}

static bool find_in_process(int32_t pid, struct address *out, bool *was_recorded)
{
	SCOPED(proc_areas) struct proc_areas areas = { 0 };
	return proc_read_areas(pid, &areas) && find_in_areas(&areas, out, was_recorded);
}

struct error *steer_find(int32_t pid, struct address *out)
{
	bool was_recorded = false;
	*out = (struct address){ 0 };
	if (pid <= 0 || (kill(pid, 0) < 0 && errno == ESRCH))
		return error_new("there is no process %d", pid);
	SCOPED(proc_areas) struct proc_areas areas = { 0 };
	if (!proc_read_areas(pid, &areas))
		return error_new("cannot look at process %d: it has ended, or belongs to another user", pid);
	if (find_in_areas(&areas, out, &was_recorded))
		return NULL;

	// `run` maps nothing itself. Any other parent could have several recordings below it.
	char name[32];
	SCOPED(array) struct pid_list children = { 0 };
	if (file_peek(name, sizeof name, "/proc/%d/comm", pid) && strcmp(name, "heaptally\n") == 0)
		proc_add_children(pid, &children);
	ARRAY_EACH(child, &children)
		if (find_in_process(*child, out, &was_recorded))
			return NULL;
	if (was_recorded)
		return error_new(
			"the recording of process %d has ended, or its collector is in another container",
			pid);
	return error_new("process %d is not being recorded", pid);
}

static struct error *recording_ended(void)
{
	return error_from_errno(ECONNREFUSED, "the recording has ended");
}

struct error *steer_send(const struct address *address, enum steering_verb verb, const char *name,
			 int *connection)
{
	struct steering_request request = { WIRE_VERSION, verb };
	if (name && strlen(name) > NAME_MAX_BYTES)
		return error_new("a name can have at most %d bytes", NAME_MAX_BYTES);
	snprintf(request.name, sizeof request.name, "%s", name ? name : "");
	SCOPED(fd) int fd = connect_to(address);
	if (fd < 0 || !message_send_with_credentials(fd, &request, sizeof request))
		return recording_ended();
	*connection = take_fd(&fd);
	return NULL;
}

struct error *steer_receive(int connection, struct steering_answer *answer, int *profile_fd)
{
	SCOPED(fd) int carried = -1;
	if (message_receive(connection, answer, sizeof *answer, &carried) != sizeof *answer)
		return recording_ended();
	answer->text[sizeof answer->text - 1] = '\0';
	if (answer->failed)
		return error_new("%s", answer->text);
	*profile_fd = take_fd(&carried);
	return NULL;
}
