// Of work()'s time, three quarters go to an inlined function and the rest to a line of its own.
#define STEPS 20000000

static inline __attribute__((always_inline)) unsigned churn(unsigned x)
{
	// clang-format off
	for (int i = 0; i < 3 * STEPS; i++) x = x * x + 1; // inlined loop
	// clang-format on
	return x;
}

__attribute__((noipa)) unsigned work(unsigned x)
{
	x = churn(x); // call
	// clang-format off
	for (int i = 0; i < STEPS; i++) x = x * x + 3; // own loop
	// clang-format on
	return x;
}

int main(int argc, char **argv)
{
	(void)argv;
	return !work((unsigned)argc) && argc > 1;
}
