// Each standard container and smart pointer keeps a different number of payloads of 100,000 bytes.
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <forward_list>
#include <functional>
#include <heaptally.h>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <tuple>
#include <unistd.h>
#include <unordered_map>
#include <variant>
#include <vector>

struct Payload {
	std::vector<char> data = std::vector<char>(100000, 'x');
};
using Owned = std::unique_ptr<Payload>;

struct Shape {
	virtual ~Shape() = default;
	long id = 0;
};

struct Named {
	virtual ~Named() = default;
};

namespace art
{
template <typename T> struct Mesh : Shape, Named {
	std::vector<T> points = std::vector<T>(100000 / sizeof(T));
};
} // namespace art

struct Store {
	std::vector<Payload *> borrowed;
	std::vector<Owned> vector;
	std::deque<Owned> deque;
	std::list<Payload> list;
	std::forward_list<Owned> forward;
	std::map<int, Owned> map;
	std::set<std::string> set;
	std::unordered_map<std::string, std::shared_ptr<Payload>> table;
	std::map<int, std::list<Payload>::iterator> positions;
	std::vector<std::weak_ptr<Payload>> watchers;
	std::optional<Payload> maybe, emptied;
	std::variant<int, std::string, Owned> either;
	std::tuple<int, Owned> tuple;
	std::pair<int, Owned> pair;
	std::function<void()> callback;
	std::shared_ptr<Payload> apart;
	std::unique_ptr<Payload[]> array;
	Named *named;
	Payload inner[2];
} * store;

thread_local std::vector<Payload> per_thread;

/// A parent and a callback that own each other, and nothing else reaches.
struct Widget {
	std::function<void()> on_click;
	Payload payload;
};

struct Tree {
	std::vector<std::shared_ptr<Tree>> children;
	std::shared_ptr<Tree> parent;
	Payload payload;
};

__attribute__((noinline)) static void lose_cycles()
{
	auto widget = std::make_shared<Widget>();
	widget->on_click = [widget] {};
	auto root = std::make_shared<Tree>();
	root->children.push_back(std::make_shared<Tree>());
	root->children[0]->parent = root;
}

__attribute__((noinline)) static void fill(Store &s)
{
	for (int i = 0; i < 200; i++)
		s.deque.push_back(i >= 195 ? std::make_unique<Payload>() : nullptr);
	s.deque.erase(s.deque.begin(), s.deque.begin() + 70);
	for (int i = 0; i < 10; i++) {
		if (i < 4)
			s.vector.push_back(std::make_unique<Payload>());
		if (i < 6)
			s.positions[i] = s.list.emplace(s.list.end());
		if (i < 7)
			s.forward.push_front(std::make_unique<Payload>());
		if (i < 8)
			s.map[i] = std::make_unique<Payload>();
		if (i < 9)
			s.set.insert(std::string(100000, char('a' + i)));
		s.watchers.push_back(s.table[std::to_string(i)] = std::make_shared<Payload>());
	}
	for (auto &entry : s.map)
		s.borrowed.push_back(entry.second.get());
	s.maybe.emplace();
	s.emptied.emplace();
	s.emptied.reset();
	s.either = std::make_unique<Payload>();
	std::get<1>(s.tuple) = std::make_unique<Payload>();
	s.pair.second = std::make_unique<Payload>();
	s.callback = [captured = Payload()] {};
	s.apart.reset(new Payload);
	s.array.reset(new Payload[3]);
	s.named = new art::Mesh<unsigned long>;
}

static std::mutex mutex;
static std::condition_variable changed;
static int stage;

__attribute__((noinline)) static void reach(int own, int awaited)
{
	std::unique_lock<std::mutex> lock(mutex);
	stage = own;
	changed.notify_all();
	changed.wait(lock, [&] { return stage >= awaited; });
}

__attribute__((noinline)) static void work()
{
	std::map<int, Payload> jobs;
	for (int i = 0; i < 11; i++)
		jobs[i];
	per_thread.resize(12);
	reach(1, 2);
}

__attribute__((noinline)) static void borrow(std::list<Payload> &all, Payload *first)
{
	heaptally_snapshot("full");
	asm volatile("" : : "r"(&all), "r"(first) : "memory");
}

int main(int argc, char **argv)
{
	store = new Store;
	fill(*store);
	for (int i = 0; i < 20; i++)
		lose_cycles();
	std::string mode = argc > 1 ? argv[1] : "";
	if (mode == "fork") {
		if (fork() == 0) {
			for (int i = 100; i < 130; i++)
				store->map[i] = std::make_unique<Payload>();
			return 0;
		}
		wait(nullptr);
		_exit(0);
	}
	std::list<Payload> pending(13);
	std::thread worker(work);
	{
		std::unique_lock<std::mutex> lock(mutex);
		changed.wait(lock, [] { return stage == 1; });
	}
	borrow(pending, &pending.front());
	if (mode == "wait") {
		puts("ready");
		fflush(stdout);
		getchar();
	}
	reach(2, 2);
	worker.join();
}
