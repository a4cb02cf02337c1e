/// The HTTP server of `heaptally view`.
#include "views/http/server.h"

#include "base/memory.h"
#include "base/text.h"
#include "open/open.h"
#include "profile/schema.h"
#include "views/http/answer.h"
#include "views/http/library.h"
#include "views/http/page.h"
#include "views/http/peer.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

enum {
	SECRET_LENGTH = 32,
	MAX_CONNECTIONS = 64,
	MAX_REQUEST_BYTES = 256 << 10,
	IDLE_SECONDS = 120,
};

struct server {
	struct http_library http;
	struct MHD_Daemon *daemon;
	uint16_t port;
	char token[SECRET_LENGTH + 1], ticket[SECRET_LENGTH + 1];
	atomic_bool ticket_used;
	char *address, *one_time_address;

	struct viewed_profile *viewed;
	pthread_rwlock_t subject_lock;
	pthread_mutex_t reload_lock; ///< Guards `loaded`.
	struct stat loaded;
};

/// A zeroed one has no body.
struct reply {
	unsigned status;
	const char *type;
	char *body; ///< Owned.
	const char *location;
};

static struct reply reply_text(unsigned status, const char *text)
{
	return (struct reply){ status, "text/plain; charset=utf-8", string_copy(text) };
}

/// Any port will do, since a tunnel may change it. Another name means that a foreign page has pointed its
/// own name at this machine.
static bool is_loopback_host(const char *host)
{
	static const char *const names[] = { "127.0.0.1", "localhost", "[::1]" };
	for (size_t i = 0; host && i < LENGTH(names); i++) {
		size_t length = strlen(names[i]);
		if (strncasecmp(host, names[i], length) != 0)
			continue;
		const char *port = host + length;
		return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
	}
	return false;
}

/// What follows "/SECRET" in `path`, or NULL. It takes as long wherever they differ.
static const char *after_secret(const char *path, const char *secret)
{
	if (strnlen(path, SECRET_LENGTH + 1) <= SECRET_LENGTH)
		return NULL;
	int difference = *path ^ '/';
	for (size_t i = 0; i < SECRET_LENGTH; i++)
		difference |= path[1 + i] ^ secret[i];
	return difference ? NULL : path + 1 + SECRET_LENGTH;
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
	       a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/// A file that has gone or cannot be read leaves the profile as it was.
static void reload_if_changed(struct server *server)
{
	struct viewed_profile *viewed = server->viewed;
	struct stat status;
	if (stat(viewed->path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    is_unchanged(&status, &server->loaded))
		return;
	server->loaded = status;
	struct analysis *fresh = NULL;
	SCOPED(error)
	struct error *err = analysis_load(viewed->path, PART_ALL, viewed->stack_options, &fresh);
	if (err)
		return;
	SCOPED(analysis) struct analysis *old = viewed->analysis;
	pthread_rwlock_wrlock(&server->subject_lock);
	viewed->analysis = fresh;
	viewed->generation++;
	pthread_rwlock_unlock(&server->subject_lock);
}

static struct reply reply_generation(struct server *server)
{
	pthread_mutex_lock(&server->reload_lock);
	reload_if_changed(server);
	char *body = string_format("%" PRIu32, server->viewed->generation);
	pthread_mutex_unlock(&server->reload_lock);
	return (struct reply){ MHD_HTTP_OK, "application/json", body };
}

static http_result add_parameter(void *question, enum MHD_ValueKind kind, const char *name, const char *value)
{
	(void)kind;
	question_add(question, name, value);
	return MHD_YES;
}

/// A question that has no answer is no fault of HTTP, so its error comes as the member `error`.
static struct reply reply_answer(struct server *server, struct MHD_Connection *connection, const char *topic)
{
	SCOPED(question) struct question question = { topic };
	server->http.get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_parameter, &question);
	pthread_rwlock_rdlock(&server->subject_lock);
	SCOPED(label_table) struct label_table label_table = label_table_open(server->viewed);
	char *body = answer_text(&question, &label_table, false);
	pthread_rwlock_unlock(&server->subject_lock);
	return (struct reply){ MHD_HTTP_OK, "application/json", body };
}

/// Every user can read the ticket on the browser's command line.
static bool take_ticket(struct server *server, struct MHD_Connection *connection)
{
	const union MHD_ConnectionInfo *info =
		server->http.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
	return info && !peer_is_another_user(info->connect_fd) &&
	       !atomic_exchange(&server->ticket_used, true);
}

static struct reply route(struct server *server, struct MHD_Connection *connection, const char *path)
{
	if (!is_loopback_host(server->http.lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
		return reply_text(MHD_HTTP_FORBIDDEN, "heaptally answers only to 127.0.0.1 and localhost.\n");
	const char *rest = after_secret(path, server->token);
	bool invited = after_secret(path, server->ticket) && take_ticket(server, connection);
	if (invited || (rest && !*rest))
		return (struct reply){ MHD_HTTP_SEE_OTHER,
				       .location = strchr(server->address + strlen("http://"), '/') };
	if (!rest)
		return reply_text(MHD_HTTP_FORBIDDEN,
				  "Open the whole address that heaptally view printed.\n");

	if (strcmp(rest, "/") == 0)
		return (struct reply){ MHD_HTTP_OK, "text/html; charset=utf-8",
				       string_format("%s<link rel=\"stylesheet\" href=\"app.css\">\n"
						     "<body><script src=\"app.js\"></script>\n",
						     web_head) };
	if (strcmp(rest, "/app.js") == 0)
		return (struct reply){ MHD_HTTP_OK, "text/javascript; charset=utf-8",
				       string_copy(web_script) };
	if (strcmp(rest, "/app.css") == 0)
		return (struct reply){ MHD_HTTP_OK, "text/css; charset=utf-8", string_copy(web_style) };
	if (strcmp(rest, "/generation") == 0)
		return reply_generation(server);
	if (starts_with(rest, "/ask/"))
		return reply_answer(server, connection, rest + strlen("/ask/"));
	return reply_text(MHD_HTTP_NOT_FOUND, "There is no such page.\n");
}

static http_result send_reply(const struct http_library *http, struct MHD_Connection *connection,
			      struct reply reply)
{
	const char *const headers[][2] = {
		{ "Content-Type", reply.type },
		{ "Location", reply.location },
		{ "Allow", reply.status == MHD_HTTP_METHOD_NOT_ALLOWED ? "GET, HEAD" : NULL },
		{ "Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'" },
		{ "Cache-Control", "no-store" },
		{ "Referrer-Policy", "no-referrer" },
		{ "X-Content-Type-Options", "nosniff" },
	};
	struct MHD_Response *response = http->create_response_from_buffer(reply.body ? strlen(reply.body) : 0,
									  reply.body, MHD_RESPMEM_MUST_FREE);
	if (!response) {
		free(reply.body);
		return MHD_NO;
	}
	for (size_t i = 0; i < LENGTH(headers); i++)
		if (headers[i][1])
			http->add_response_header(response, headers[i][0], headers[i][1]);
	http_result result = http->queue_response(connection, reply.status, response);
	http->destroy_response(response);
	return result;
}

static http_result handle(void *context, struct MHD_Connection *connection, const char *path,
			  const char *method, const char *version, const char *upload, size_t *upload_size,
			  void **state)
{
	(void)version, (void)upload;
	struct server *server = context;
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return send_reply(&server->http, connection,
				  reply_text(MHD_HTTP_METHOD_NOT_ALLOWED, "This page can only be read.\n"));
	// A reply to the first call, which has only the headers, would close the connection. So would one
	// before a body has been taken.
	if (!*state || *upload_size) {
		*state = server;
		*upload_size = 0;
		return MHD_YES;
	}
	return send_reply(&server->http, connection, route(server, connection, path));
}

static struct error *make_secret(char *secret)
{
	uint64_t words[2];
	if (getrandom(words, sizeof words, 0) != sizeof words)
		return error_from_errno(errno, "cannot make a secret for the page's address");
	snprintf(secret, SECRET_LENGTH + 1, "%016" PRIx64 "%016" PRIx64, words[0], words[1]);
	return NULL;
}

static struct error *listen_on_loopback(uint16_t *port, int *out)
{
	SCOPED(fd) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_in address = { AF_INET, htons(*port), { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof address;
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) != 0 ||
	    bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, MAX_CONNECTIONS) != 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) != 0)
		return error_from_errno(errno, "cannot listen on port %u of 127.0.0.1", *port);
	*port = ntohs(address.sin_port);
	*out = take_fd(&fd);
	return NULL;
}

struct error *server_start(struct viewed_profile *viewed, uint16_t port, struct server **out)
{
	SCOPED(server) struct server *server = NEW(struct server);
	*server = (struct server){ .port = port,
				   .viewed = viewed,
				   .subject_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
				   .reload_lock = PTHREAD_MUTEX_INITIALIZER,
				   .loaded = viewed->status };
	TRY(http_library_load(&server->http));
	TRY(make_secret(server->token));
	TRY(make_secret(server->ticket));
	int fd = -1;
	TRY(listen_on_loopback(&server->port, &fd));
	server->address = string_format("http://127.0.0.1:%u/%s/", server->port, server->token);
	server->one_time_address = string_format("http://127.0.0.1:%u/%s", server->port, server->ticket);
	server->daemon = server->http.start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
		handle, server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
		(unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_REQUEST_BYTES,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
	if (!server->daemon)
		return error_from_errno(errno, "cannot start the server");
	*out = TAKE(server);
	return NULL;
}

void server_free(struct server *server)
{
	if (!server)
		return;
	if (server->daemon)
		server->http.stop_daemon(server->daemon);
	free(server->address);
	free(server->one_time_address);
	free(server);
}

uint16_t server_port(const struct server *server)
{
	return server->port;
}

const char *server_address(const struct server *server)
{
	return server->address;
}

const char *server_one_time_address(const struct server *server)
{
	return server->one_time_address;
}
