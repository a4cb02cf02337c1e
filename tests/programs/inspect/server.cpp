// A threaded server on the loopback that answers each line with its length. It keeps a bounded cache, which
// is meant, and a list of closed sessions that it never clears. It prints its port, and ends with its input.
#include <arpa/inet.h>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <sys/epoll.h>
#include <thread>
#include <unistd.h>
#include <vector>

struct Session {
	virtual ~Session() = default;
	std::string request;
	std::vector<char> buffer = std::vector<char>(2000, 'x');
};

struct Server {
	std::mutex mutex;
	std::map<size_t, std::string> cache;
	std::vector<std::unique_ptr<Session>> closed;
	size_t closed_limit = 0;
};

Server *server;

static size_t handle(const std::string &line)
{
	auto session = std::make_unique<Session>();
	session->request = line;
	const std::lock_guard<std::mutex> lock(server->mutex);
	server->cache[std::hash<std::string>()(line) % 500] = line + line;
	if (server->closed.size() < server->closed_limit)
		server->closed.push_back(std::move(session));
	return line.size();
}

// Any call that fails or comes up short ends the server.
static void serve(int connection)
{
	const int poller = epoll_create1(0);
	epoll_event event{ EPOLLIN, {} };
	epoll_ctl(poller, EPOLL_CTL_ADD, connection, &event);
	std::string pending;
	for (char bytes[4096];;) {
		const ssize_t got = epoll_wait(poller, &event, 1, 60000) == 1
					    ? read(connection, bytes, sizeof bytes)
					    : -1;
		if (got < 0)
			abort();
		if (!got)
			break;
		pending.append(bytes, got);
		for (size_t end; (end = pending.find('\n')) != std::string::npos; pending.erase(0, end + 1)) {
			const std::string answer = std::to_string(handle(pending.substr(0, end))) + "\n";
			if (write(connection, answer.data(), answer.size()) !=
			    static_cast<ssize_t>(answer.size()))
				abort();
		}
	}
	close(poller);
	close(connection);
}

int main(int count, char **words)
{
	server = new Server;
	server->closed_limit = count > 1 ? strtoul(words[1], nullptr, 10) : SIZE_MAX;
	const int listener = socket(AF_INET, SOCK_STREAM, 0);
	sockaddr_in address{ AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	socklen_t size = sizeof address;
	if (bind(listener, reinterpret_cast<sockaddr *>(&address), size) || listen(listener, 64) ||
	    getsockname(listener, reinterpret_cast<sockaddr *>(&address), &size))
		return 1;
	std::thread([listener] {
		for (int connection; (connection = accept(listener, nullptr, nullptr)) >= 0;)
			std::thread(serve, connection).detach();
		abort();
	}).detach();
	printf("%d\nready %d\n", ntohs(address.sin_port), getpid());
	fflush(stdout);
	_exit(getchar() != EOF);
}
