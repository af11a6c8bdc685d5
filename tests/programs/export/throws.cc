/* A landing pad that runs 25 times, a jump table, and for gcc a cold part. */
volatile int sink;

__attribute__((noinline)) void fail_sometimes(int value)
{
	if (value % 4 == 0)
		throw value;
}

extern "C" __attribute__((noinline)) void catcher(int value)
{
	try {
		fail_sometimes(value);
		sink = 1;
	} catch (int) {
		sink = 2;
	}
}

extern "C" __attribute__((noinline)) void chooser(int value)
{
	switch (value % 7) {
	case 0:
		sink += 3;
		break;
	case 1:
		sink *= 5;
		break;
	case 2:
		sink ^= 9;
		break;
	case 3:
		sink |= 64;
		break;
	case 4:
		sink >>= 1;
		break;
	case 5:
		sink &= 255;
		break;
	}
}

int main()
{
	for (volatile int i = 0; i < 100; i = i + 1) {
		catcher(i);
		chooser(i);
	}
}
