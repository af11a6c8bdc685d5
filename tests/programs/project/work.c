static volatile int effect;

__attribute__((noinline)) int work_step(int n)
{
	if (n < 0)
		effect = effect * 7;
	return effect = n & 3;
}

__attribute__((noinline)) int work_idle(int n)
{
	return effect = n * 9;
}

int work(int n)
{
	int sum = 0;

	for (int i = 0; i < n; i++)
		sum += work_step(i);
	return sum < 0 ? work_idle(sum) : sum;
}
