/// A toy chat server, for the README. It frees the uploads that it has handled, yet the process stays large,
/// and it keeps every closed session for no reason.
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Session {
	std::string name;
	std::vector<char> buffer;
};

struct Server {
	std::map<int, std::unique_ptr<Session>> open;
	std::vector<std::unique_ptr<Session>> closed;
	std::vector<std::string> uploads;
};

static Server server;

static void open_session(int id)
{
	auto session = std::make_unique<Session>();
	session->name = "guest";
	session->buffer.resize(2048);
	server.open[id] = std::move(session);
}

static void close_session(int id)
{
	server.closed.push_back(std::move(server.open[id]));
	server.open.erase(id);
}

static void receive_upload()
{
	server.uploads.emplace_back(1800, 'x');
}

int main()
{
	for (int id = 0; id < 40000; id++) {
		open_session(id);
		if (id >= 5000)
			close_session(id - 5000);
		if (id < 20000)
			receive_upload();
		else
			server.uploads.clear();
	}
	return 0;
}
