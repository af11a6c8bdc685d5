extern volatile int sink;

/* right.c has a static of this name too, which does not run. */
static __attribute__((noinline)) void util(void)
{
	sink += 7;
}

void left_entry(void)
{
	util();
	sink += 8;
}
