// A message broker for the web view's panel of holders. Its list of undelivered messages grows between two
// snapshots, its queue shrinks, and its peers own each other. With an argument, it waits to be inspected.
#include <cstdio>
#include <heaptally.h>
#include <map>
#include <memory>
#include <string>
#include <unistd.h>
#include <vector>

struct Message {
	virtual ~Message() = default;
	std::vector<char> body;
};

struct Subscriber {
	std::string name = std::string(40, 'n');
	std::vector<double> latencies = std::vector<double>(6000);
};

struct Broker {
	std::vector<std::unique_ptr<Message>> queue;
	std::map<int, std::unique_ptr<Message>> undelivered;
	std::vector<Subscriber> subscribers;
};

struct Peer {
	virtual ~Peer() = default;
	std::shared_ptr<Peer> partner;
	std::string inbox = std::string(100000, 'x');
};

Broker *broker;

#ifdef LONG_NAMES // The test replaces them with markup of the same length.
struct type_with_a_name_like_some_markup____ {
	char text[300000];
};

auto *variable_with_a_name_like_some_markup = new type_with_a_name_like_some_markup____;
#endif

__attribute__((noinline)) static std::unique_ptr<Message> receive()
{
	auto message = std::make_unique<Message>();
	message->body.assign(50000, 'x');
	return message;
}

__attribute__((noinline)) static void connect_peers()
{
	auto left = std::make_shared<Peer>(), right = std::make_shared<Peer>();
	left->partner = right;
	right->partner = left;
}

static void fail_to_deliver(int count)
{
	while (count--)
		broker->undelivered[int(broker->undelivered.size())] = receive();
}

int main(int argc, char **)
{
	broker = new Broker;
	broker->subscribers.resize(60);
	for (int i = 0; i < 100; i++)
		broker->queue.push_back(receive());
	for (int i = 0; i < 10; i++)
		connect_peers();
	fail_to_deliver(20);
	heaptally_snapshot("warm");
	heaptally_mark("unread");
	broker->queue.resize(70);
	fail_to_deliver(200);
	heaptally_snapshot("loaded");
	fail_to_deliver(10);
	if (argc > 1) {
		printf("ready %d\n", getpid());
		fflush(stdout);
		getchar();
	}
}
