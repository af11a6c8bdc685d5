// With left.c and right.c: every kind of name that an order file can get wrong. The functions are
// defined in one order and called in another.
#include <cstdio>

#define KEPT __attribute__((noinline))

extern "C" {
volatile int sink;
void left_entry(void);
void right_entry(void);
void right_rare(void);

KEPT void alpha(void)
{
	sink += 1;
}

KEPT void never(void)
{
	sink += 2;
}

KEPT __attribute__((hot)) void marked_hot(void)
{
	sink += 3;
}

KEPT __attribute__((cold)) void marked_cold(void)
{
	sink += 4;
}

KEPT void omega(void)
{
	sink += 5;
}
}

struct Widget {
	KEPT Widget();
};

Widget::Widget()
{
	sink += 6;
}

int main(int argc, char **)
{
	omega();
	marked_cold();
	right_entry();
	Widget widget;
	marked_hot();
	left_entry();
	alpha();
	if (argc > 1) {
		never();
		right_rare();
	}
	printf("%d\n", sink);
	return 0;
}
