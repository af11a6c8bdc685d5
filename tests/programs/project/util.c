static volatile int effect;

__attribute__((noinline)) int util_inner(int n)
{
	return effect = n + 1;
}

__attribute__((noinline)) int util_idle(int n)
{
	return effect = n * 5;
}

__attribute__((noinline)) int util(int n)
{
	for (int i = 0; i < 100; i++)
		n = util_inner(n);
	return n == 7 ? util_idle(n) : n;
}
