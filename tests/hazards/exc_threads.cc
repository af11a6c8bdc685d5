// Four threads throw through the same call sites at once, and one exception changes threads.
// needs: landing-pads
// calls: main=1 worker=4 attempt=2000 fail=2001 recover=2001 carry=1
// edges: attempt>fail=2000 attempt>recover=2000 main>carry=1 main>recover=1
// tasks: attempt=4
#include "hazard.h"
#include <exception>
#include <thread>
#include <vector>

TRACED void fail(int code)
{
	throw code;
}
TRACED int recover(int code)
{
	EFFECT();
	return code;
}
TRACED void carry(std::exception_ptr error)
{
	std::rethrow_exception(error);
}

TRACED int attempt(int code)
{
	try {
		fail(code);
	} catch (int caught) {
		return recover(caught);
	}
	return -1;
}

TRACED void worker(int *total)
{
	for (int code = 0; code < 500; code++)
		*total += attempt(code);
}

int main()
{
	int totals[4] = {};
	std::vector<std::thread> threads;
	std::exception_ptr error;
	for (int &total : totals)
		threads.emplace_back(worker, &total);
	for (std::thread &thread : threads)
		thread.join();
	std::thread([&] {
		try {
			fail(7);
		} catch (...) {
			error = std::current_exception();
		}
	}).join();
	try {
		carry(error);
	} catch (int caught) {
		SAY("%d %d %d\n", totals[0], totals[3], recover(caught));
	}
}
