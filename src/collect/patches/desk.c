#include "collect/patches/desk.h"

#include "base/memory.h"
#include "collect/patches/survey.h"
#include "collect/state.h"
#include "wire/trackers.h"

#include <poll.h>
#include <string.h>
#include <sys/stat.h>

enum {
	REQUEST_LIMIT_MS = 1000,
	MAX_REMEMBERED = 4096,
	MAX_NOTES = 40,
};

struct question {
	uint64_t device, inode, size;
	struct timespec modified;
	struct patch_request request;
};

struct remembered {
	struct question question;
	struct survey survey;
};

struct patch_desk {
	struct collector *collector;
	struct worker *worker;
	pthread_mutex_t mutex; ///< For the marks in `wraps`.
	struct wraps wraps;
	// These belong to the worker.
	ARRAY(struct remembered) remembered;
	size_t note_count;
};

struct visit {
	struct patch_desk *desk;
	int connection;
};

struct remark {
	struct collector *collector;
	char *text;
};

static void add_note(void *argument)
{
	SCOPED(memory) struct remark *remark = argument;
	profile_note(remark->collector->profile, "unpatched", 0, "%s", remark->text);
	free(remark->text);
}

static struct survey examine(struct patch_desk *desk, int file, const struct patch_request *request)
{
	SCOPED(binary) struct binary *binary = binary_new(file);
	if (!binary)
		return (struct survey){ 0 };
	char path[PATH_MAX] = "";
	SCOPED(memory) char *link = string_format("/proc/self/fd/%d", file);
	const char *name = readlink(link, path, sizeof path - 1) > 0 ? basename(path) : "a file";

	pthread_mutex_lock(&desk->mutex);
	struct survey survey = request->address
				       ? survey_function(binary, name, request->address)
				       : survey_allocators(binary, name, request->is_program, &desk->wraps);
	pthread_mutex_unlock(&desk->mutex);
	ARRAY_EACH(sentence, &survey.unseen)
		if (desk->note_count++ < MAX_NOTES)
			collector_post(
				desk->collector, add_note,
				memory_copy(&(struct remark){ desk->collector, string_copy(*sentence) },
					    sizeof(struct remark)));
	return survey;
}

static void forget_all(struct patch_desk *desk)
{
	ARRAY_EACH(known, &desk->remembered)
		drop_survey(&known->survey);
	array_free(&desk->remembered);
}

static const struct survey *survey_of(struct patch_desk *desk, int file, const struct question *question)
{
	ARRAY_EACH(known, &desk->remembered)
		if (memcmp(&known->question, question, sizeof *question) == 0)
			return &known->survey;
	if (desk->remembered.count == MAX_REMEMBERED)
		forget_all(desk);
	size_t index = array_add(&desk->remembered, { *question, examine(desk, file, &question->request) });
	return &desk->remembered.items[index].survey;
}

/// Returns the file's descriptor, or -1.
static int receive_request(int connection, struct patch_request *request)
{
	struct {
		struct cmsghdr header;
		int fd;
	} rights = { .fd = -1 };
	struct iovec body = { request, sizeof *request };
	struct msghdr message = { .msg_iov = &body,
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	if (poll(&(struct pollfd){ connection, POLLIN }, 1, REQUEST_LIMIT_MS) <= 0 ||
	    recvmsg(connection, &message, MSG_CMSG_CLOEXEC) < 0)
		return -1;
	return rights.header.cmsg_type == SCM_RIGHTS ? rights.fd : -1;
}

static void answer(void *argument)
{
	SCOPED(memory) struct visit *visit = argument;
	SCOPED(fd) int connection = visit->connection;
	struct patch_request request = { 0 };
	SCOPED(fd) int file = receive_request(connection, &request);
	struct stat status;
	if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
		return;
	const struct survey *survey =
		survey_of(visit->desk, file,
			  &(struct question){ status.st_dev, status.st_ino, (uint64_t)status.st_size,
					      status.st_mtim, request });
	uint64_t count = survey->patches.count;
	struct iovec parts[] = { { &count, sizeof count },
				 { survey->patches.items, count * sizeof(struct patch) } };
	sendmsg(connection, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = LENGTH(parts) }, MSG_NOSIGNAL);
}

struct error *patch_desk_new(struct collector *collector, struct patch_desk **out)
{
	SCOPED(patch_desk) struct patch_desk *desk = NEW(struct patch_desk);
	*desk = (struct patch_desk){ collector, worker_new(false), PTHREAD_MUTEX_INITIALIZER };
	TRY(wraps_parse(&collector->options->recording.wraps, &desk->wraps));
	ARRAY_EACH(wrap, &desk->wraps)
		if (wrap->shape.action >= CALL_MAPS && !(collector->settings.trackers & TRACKER_BIT(mapping)))
			return error_new(
				"--wrap: %s counts as the resource mapping, so add --track memory,mapping",
				wrap->symbol);
	*out = TAKE(desk);
	return NULL;
}

void patch_desk_serve(struct patch_desk *desk, int connection)
{
	worker_post(desk->worker, answer,
		    memory_copy(&(struct visit){ desk, connection }, sizeof(struct visit)));
}

/// For one that comes from a prefix: whether any with that prefix was found.
static bool was_found(const struct wraps *wraps, const struct wrap *wrap)
{
	ARRAY_EACH(other, wraps)
		if (other->found && wrap->prefix_bytes && other->prefix_bytes == wrap->prefix_bytes &&
		    strncmp(other->symbol, wrap->symbol, wrap->prefix_bytes) == 0)
			return true;
	return wrap->found;
}

void patch_desk_conclude(struct patch_desk *desk)
{
	pthread_mutex_lock(&desk->mutex);
	ARRAY_EACH(wrap, &desk->wraps) {
		if (was_found(&desk->wraps, wrap))
			continue;
		profile_note(desk->collector->profile, "not_wrapped", 0,
			     "%s%s was not wrapped: no program or library had a function of that name.",
			     wrap->symbol, wrap->prefix_bytes ? ", like all with its prefix," : "");
		wrap->found = true;
	}
	pthread_mutex_unlock(&desk->mutex);
}

void patch_desk_free(struct patch_desk *desk)
{
	if (!desk)
		return;
	worker_free(desk->worker);
	forget_all(desk);
	drop_wraps(&desk->wraps);
	free(desk);
}
