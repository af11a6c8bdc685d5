extern volatile int sink;

static __attribute__((noinline)) void util(void)
{
	sink *= 9;
	sink -= 9;
}

void right_rare(void)
{
	util();
	sink += 10;
}

/* gcc clones it for the constant argument. */
static __attribute__((noinline)) void scaled(int factor)
{
	sink += factor;
}

void right_entry(void)
{
	scaled(11);
	sink += 12;
}
