static volatile int calls;

__attribute__((noinline)) static void plugin_setup(void)
{
	calls = 0;
}

__attribute__((constructor)) static void start(void)
{
	plugin_setup();
	calls++;
}

void plugin_request(void)
{
	calls++;
}
