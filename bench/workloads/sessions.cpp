// sessions COUNT: about COUNT blocks, in a map of sessions that each have a token and share a user.
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct User {
	std::string name = std::string(24, 'u');
};

struct Session {
	virtual ~Session() = default;
	std::string token = std::string(32, 't');
	std::shared_ptr<User> user;
};

struct Server {
	std::vector<std::shared_ptr<User>> users;
	std::map<uint64_t, std::unique_ptr<Session>> sessions;
};

Server *server;

int main(int count, char **words)
{
	if (count != 2)
		return 2;
	// Four sessions take twelve blocks, and their user two.
	size_t user_count = strtoul(words[1], nullptr, 10) / 14;
	server = new Server;
	for (size_t i = 0; i < user_count; i++)
		server->users.push_back(std::make_shared<User>());
	uint64_t state = 1;
	for (size_t i = 0; i < 4 * user_count; i++) {
		state = state * 6364136223846793005u + 1442695040888963407u;
		auto &session = server->sessions[state] = std::make_unique<Session>();
		session->user = server->users[(state >> 33) % user_count];
	}
}
