/// Serves what `ctl` and `top` ask of a running collector: marks, snapshots, pauses, and the profile so far.
#include "base/memory.h"
#include "base/message.h"
#include "collect/features/checkpoints.h"
#include "collect/features/moments.h"
#include "collect/features/older_blocks.h"
#include "collect/resident/resident_notes.h"
#include "collect/resident/rss_monitor.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>

enum {
	MAX_WAITING = 64,
	LIVE_VIEW_DUTY = 10, ///< Measuring for a live view takes one part in this many of the time.
};

struct request {
	struct collector *collector;
	int fd;
	struct steering_request message;
	bool has_seen_round; ///< All that happened before it arrived is in the accounts.
	bool is_entered, was_recording;
	uint64_t entered_us;
	uint64_t measured_us; ///< When the measuring for a look began; 0 until then.
	struct profile *profile;
};

/// Those that wait for their turn, the oldest first.
struct requests {
	ARRAY(struct request *) queue;
	struct collector *collector;
	uint64_t next_live_view_us;
};

extern const struct feature requests_feature;

static struct error *start(void *state, struct collector *collector)
{
	((struct requests *)state)->collector = collector;
	return NULL;
}

/// Frees the request. `carried_fd` may be -1.
static void answer(struct request *request, bool failed, const char *text, int carried_fd)
{
	struct steering_answer answer = { failed, request->was_recording };
	snprintf(answer.text, sizeof answer.text, "%s", text);
	message_send(request->fd, &answer, sizeof answer, carried_fd);
	close(request->fd);
	profile_free(request->profile);
	free(request);
}

static void refuse(struct request *request, const char *reason)
{
	answer(request, true, reason, -1);
}

static void answer_with_path(struct request *request)
{
	const struct collector_options *options = request->collector->options;
	bool is_relative = options->output_path[0] != '/' && options->directory;
	SCOPED(memory)
	char *path = string_format("%s%s%s", is_relative ? options->directory : "", is_relative ? "/" : "",
				   options->output_path);
	answer(request, false, path, -1);
}

static void enqueue(void *argument)
{
	struct request *request = argument;
	struct collector *collector = request->collector;
	struct requests *requests = feature_state(collector, &requests_feature);
	if (requests->queue.count == MAX_WAITING) {
		refuse(request, "too many requests are waiting; try again");
		return;
	}
	array_add(&requests->queue, request);
	control_ring_doorbell(collector->control);
}

/// Only our own user and root may steer.
static bool admit(void *state, struct connection *connection)
{
	struct collector *collector = ((struct requests *)state)->collector;
	const struct steering_request *message = connection->request;
	uid_t sender = connection->peer.uid;
	if (!message)
		return false;
	struct request *request = memory_copy(
		&(struct request){ collector, take_fd(&connection->fd), *message }, sizeof *request);
	request->message.name[NAME_MAX_BYTES] = '\0';
	if (sender != collector->intake.endpoint->address.uid && sender != 0)
		refuse(request, "only the user who started the recording, or root, may steer it");
	else if (message->version != WIRE_VERSION || message->verb >= STEER_VERB_COUNT)
		refuse(request, "another version of heaptally makes this recording");
	else
		collector_post(collector, enqueue, request);
	return true;
}

static void enter_older_blocks(struct collector *collector, struct request *request)
{
	struct image *image = NULL;
	ARRAY_EACH(each, &collector->tree.images)
		if ((*each)->lacks_older_blocks && !(*each)->ended && (*each)->process->account.row == 1)
			image = *each;
	// A sender that has given up has let the process run on, and its list is out of date.
	bool has_given_up = poll(&(struct pollfd){ request->fd, POLLRDHUP }, 1, 0) > 0;
	SCOPED(fd)
	int fd = image && !has_given_up ? open(request->message.name, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	if (fd < 0 || fcntl(fd, F_GET_SEALS) < 0 || collector->was_paused) {
		refuse(request, "the collector cannot take the list of its blocks");
		return;
	}
	answer(request, false, "", -1);
	older_blocks_enter(&collector->intake, image, fd, &resident_notes_of(collector, image)->pools);
	rss_monitor_replace_ledger(rss_monitor_of(collector));
}

/// False if it must wait for a profile.
static bool enter(struct collector *collector, struct request *request)
{
	enum steering_verb verb = request->message.verb;
	request->is_entered = true;
	request->entered_us = collector->accounts->clock.now_us;
	request->was_recording = collector->control->mode == MODE_RECORDING;
	if (verb == STEER_START || verb == STEER_STOP)
		moments_set_recording(collector, verb == STEER_START);
	if ((verb == STEER_MARK || verb == STEER_SNAPSHOT) &&
	    !moments_add(collector, verb == STEER_MARK ? MOMENT_MARK : MOMENT_SNAPSHOT,
			 request->message.name))
		refuse(request, "the profile has no room for more marks and snapshots");
	else if (verb == STEER_OLDER_BLOCKS)
		enter_older_blocks(collector, request);
	else if (verb == STEER_SNAPSHOT || verb == STEER_LIVE_PROFILE)
		return false;
	else
		answer_with_path(request);
	return true;
}

static void enter_waiting(void *state)
{
	struct requests *requests = state;
	size_t kept = 0;
	ARRAY_EACH(entry, &requests->queue) {
		struct request *request = *entry;
		bool is_due = request->has_seen_round && !request->is_entered;
		request->has_seen_round = true;
		if (!is_due || !enter(requests->collector, request))
			requests->queue.items[kept++] = request;
	}
	requests->queue.count = kept;
}

static void save_and_answer(void *argument)
{
	struct request *request = argument;
	bool is_look = request->message.verb == STEER_LIVE_PROFILE;
	SCOPED(fd) int fd = is_look ? memfd_create("profile", MFD_CLOEXEC) : -1;
	SCOPED(memory) char *descriptor = string_format("/proc/self/fd/%d", fd);
	SCOPED(error)
	struct error *err =
		checkpoint_save(request->collector, request->profile,
				is_look ? descriptor : request->collector->options->output_path, false);
	if (err)
		refuse(request, error_text(err));
	else if (is_look)
		answer(request, false, "", fd);
	else
		answer_with_path(request);
}

/// Starts on the oldest request that needs a profile.
static void serve_profile(void *state)
{
	struct requests *requests = state;
	struct collector *collector = requests->collector;
	uint64_t now_us = collector->accounts->clock.now_us;
	if (!requests->queue.count || !requests->queue.items[0]->is_entered ||
	    !checkpoint_may_build(collector, GREATER(requests->queue.items[0]->entered_us,
						     requests->queue.items[0]->measured_us)))
		return;
	struct request *request = requests->queue.items[0];
	if (request->message.verb == STEER_LIVE_PROFILE && !request->measured_us) {
		if (now_us >= requests->next_live_view_us) {
			request->measured_us = now_us;
			rss_monitor_begin_live_view(rss_monitor_of(collector));
		}
		return;
	}
	if (request->measured_us)
		requests->next_live_view_us =
			request->measured_us + (now_us - request->measured_us) * LIVE_VIEW_DUTY;
	for (size_t i = 1; i < requests->queue.count; i++)
		requests->queue.items[i - 1] = requests->queue.items[i];
	requests->queue.count--;
	request->profile = checkpoint_build(collector, request->message.verb != STEER_LIVE_PROFILE);
	rss_monitor_end_live_view(rss_monitor_of(collector));
	worker_post(collector->writer_thread, save_and_answer, request);
}

static void refuse_all(void *state)
{
	struct requests *requests = state;
	ARRAY_EACH(request, &requests->queue)
		refuse(*request, "the recording has ended");
	array_free(&requests->queue);
}

const struct feature requests_feature = {
	.state_bytes = sizeof(struct requests),
	.start = start,
	.connection = admit,
	.round = enter_waiting,
	.writer_idle = serve_profile,
	.free = refuse_all,
};
