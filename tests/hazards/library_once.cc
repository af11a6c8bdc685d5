// A call into an instrumented library counts once, whichever name the constructor is called by.
// plugins: 1 2
// flags: -rdynamic
// calls: main=1 use=1 square=100 Counter::Counter=100 report_back=100
// edges: use>square=100 use>Counter::Counter=100 use>report_back=100
#include "hazard.h"
#include <dlfcn.h>

struct Counter {
	Counter(int start);
	int value;
};
int square(int n);
void report_back(int n);

#if PLUGIN == 1
TRACED Counter::Counter(int start) : value(start)
{
	EFFECT();
}
TRACED int square(int n)
{
	EFFECT();
	return n * n;
}
#elif PLUGIN == 2
extern "C" TRACED void use()
{
	for (int n = 0; n < 100; n++)
		report_back(Counter(square(n)).value);
}
#else
static int total;

TRACED void report_back(int n)
{
	total += n;
}

int main()
{
	CHECK(dlopen("./plugin1.so", RTLD_NOW | RTLD_GLOBAL));
	reinterpret_cast<void (*)()>(dlsym(dlopen("./plugin2.so", RTLD_LAZY), "use"))();
	SAY("%d\n", total);
}
#endif
