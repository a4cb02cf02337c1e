#include "collect/steering/requests.h"

#include "base/memory.h"
#include "base/message.h"
#include "collect/chores.h"
#include "collect/resident/watch.h"

#include <string.h>
#include <sys/mman.h>

enum {
	MAX_WAITING = 64,
	GLANCE_DUTY = 10, ///< Measuring for a live view takes one part in this many of the time.
};

struct petition {
	struct collector *collector;
	int fd;
	struct steering_request message;
	bool is_entered, was_recording;
	uint64_t entered_us;
	uint64_t glanced_us; ///< When the measuring for a look began; 0 until then.
	struct profile *profile;
};

/// Ends the petition. `carried_fd` may be -1.
static void answer(struct petition *petition, bool failed, const char *text, int carried_fd)
{
	struct steering_answer answer = { failed, petition->was_recording };
	snprintf(answer.text, sizeof answer.text, "%s", text);
	message_send(petition->fd, &answer, sizeof answer, carried_fd);
	close(petition->fd);
	profile_free(petition->profile);
	free(petition);
}

static void refuse(struct petition *petition, const char *reason)
{
	answer(petition, true, reason, -1);
}

static void answer_with_path(struct petition *petition)
{
	const struct collector_options *options = petition->collector->options;
	bool is_relative = options->output_path[0] != '/' && options->directory;
	SCOPED(memory)
	char *path = string_format("%s%s%s", is_relative ? options->directory : "", is_relative ? "/" : "",
				   options->output_path);
	answer(petition, false, path, -1);
}

static void enqueue(void *argument)
{
	struct petition *petition = argument;
	struct collector *collector = petition->collector;
	if (collector->requests.count == MAX_WAITING) {
		refuse(petition, "too many requests are waiting; try again");
		return;
	}
	array_add(&collector->requests, petition);
	control_ring_doorbell(collector->control);
}

void requests_admit(struct collector *collector, int fd, const struct steering_request *message)
{
	struct petition *petition =
		memory_copy(&(struct petition){ collector, fd, *message }, sizeof *petition);
	petition->message.name[NAME_MAX_BYTES] = '\0';
	struct ucred peer;
	socklen_t size = sizeof peer;
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
	    (peer.uid != collector->venue->address.uid && peer.uid != 0))
		refuse(petition, "only the user who started the recording, or root, may steer it");
	else if (message->version != WIRE_VERSION || message->verb >= STEER_VERB_COUNT)
		refuse(petition, "another version of heaptally makes this recording");
	else
		collector_post(collector, enqueue, petition);
}

/// False if it must wait for a profile.
static bool enter(struct collector *collector, struct petition *petition)
{
	enum steering_verb verb = petition->message.verb;
	petition->is_entered = true;
	petition->entered_us = collector->books->calendar.now_us;
	petition->was_recording = collector->control->mode == MODE_RECORDING;
	if (verb == STEER_START || verb == STEER_STOP)
		moments_set_recording(collector, verb == STEER_START);
	if ((verb == STEER_MARK || verb == STEER_SNAPSHOT) &&
	    !moments_add(collector, verb == STEER_MARK ? MOMENT_MARK : MOMENT_SNAPSHOT,
			 petition->message.name))
		refuse(petition, "the profile has no room for more marks and snapshots");
	else if (verb == STEER_SNAPSHOT || verb == STEER_LOOK)
		return false;
	else
		answer_with_path(petition);
	return true;
}

void requests_serve(struct collector *collector)
{
	size_t kept = 0;
	ARRAY_EACH(petition, &collector->requests)
		if ((*petition)->is_entered || !enter(collector, *petition))
			collector->requests.items[kept++] = *petition;
	collector->requests.count = kept;
}

static void save_and_answer(void *argument)
{
	struct petition *petition = argument;
	bool is_look = petition->message.verb == STEER_LOOK;
	SCOPED(fd) int fd = is_look ? memfd_create("profile", MFD_CLOEXEC) : -1;
	SCOPED(memory) char *descriptor = string_format("/proc/self/fd/%d", fd);
	SCOPED(error)
	struct error *err =
		chores_save(petition->collector, petition->profile,
			    is_look ? descriptor : petition->collector->options->output_path, false);
	if (err)
		refuse(petition, error_text(err));
	else if (is_look)
		answer(petition, false, "", fd);
	else
		answer_with_path(petition);
}

bool requests_serve_profile(struct collector *collector)
{
	struct requests *requests = &collector->requests;
	uint64_t now_us = collector->books->calendar.now_us;
	if (!requests->count || !requests->items[0]->is_entered ||
	    !chores_may_draw(collector,
			     GREATER(requests->items[0]->entered_us, requests->items[0]->glanced_us)))
		return false;
	struct petition *petition = requests->items[0];
	if (petition->message.verb == STEER_LOOK && !petition->glanced_us) {
		if (now_us >= requests->next_glance_us) {
			petition->glanced_us = now_us;
			watch_glance(collector->watch);
		}
		return false;
	}
	if (petition->glanced_us)
		requests->next_glance_us =
			petition->glanced_us + (now_us - petition->glanced_us) * GLANCE_DUTY;
	for (size_t i = 1; i < requests->count; i++)
		requests->items[i - 1] = requests->items[i];
	requests->count--;
	collector->moments.wants_checkpoint &=
		petition->message.verb == STEER_LOOK || watch_is_measuring(collector->watch);
	petition->profile = chores_draw(collector);
	watch_end_glance(collector->watch);
	worker_post(collector->scribe, save_and_answer, petition);
	return true;
}

void requests_free(struct requests *requests)
{
	ARRAY_EACH(petition, requests)
		refuse(*petition, "the recording has ended");
	array_free(requests);
}
