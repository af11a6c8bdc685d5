/* With util.c as a static library and work.c as a shared one. None runs in its source's order. */
int util(int n);
int work(int n);

__attribute__((noinline)) int app_last(int n)
{
	return util(n);
}

__attribute__((noinline)) int app_idle(int n)
{
	return n * 3;
}

__attribute__((noinline)) int app_first(int n)
{
	return work(n);
}

int main(int count, char **words)
{
	(void)words;
	if (count > 9)
		return app_idle(count);
	return app_last(app_first(count * 5000)) < 0;
}
