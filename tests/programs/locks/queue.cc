// The program itself calls no pthread_cond function: libstdc++ does.
#include <condition_variable>
#include <mutex>
#include <thread>
#include <unistd.h>

namespace queue
{
std::mutex lock;
std::condition_variable is_filled;
int items;
} // namespace queue

__attribute__((noipa)) int fetch()
{
	return usleep(150000) + 1;
}

__attribute__((noipa)) void produce()
{
	// The consumer lets go of the lock only by waiting.
	queue::lock.lock();
	queue::lock.unlock();
	int item = fetch();
	{
		std::lock_guard<std::mutex> guard(queue::lock);
		queue::items += item;
	}
	queue::is_filled.notify_one();
}

__attribute__((noipa)) void consume(std::unique_lock<std::mutex> &guard)
{
	queue::is_filled.wait(guard, [] { return queue::items > 0; });
}

int main()
{
	std::unique_lock<std::mutex> guard(queue::lock);
	std::thread producer(produce);
	consume(guard);
	producer.join();
}
