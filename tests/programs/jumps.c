/* Leaves two frames by longjmp, then none, then one by siglongjmp. */
#include <setjmp.h>
#include <unistd.h>

static jmp_buf landing;
static sigjmp_buf signal_landing;

static void leaf(void)
{
}

static void inner(void)
{
	usleep(1000);
	longjmp(landing, 1);
}

static void outer(void)
{
	inner();
}

static void far_jump(void)
{
	if (!setjmp(landing))
		outer();
	leaf();
}

static void near_jump(void)
{
	if (!setjmp(landing))
		longjmp(landing, 1);
}

static void leave(void)
{
	siglongjmp(signal_landing, 1);
}

int main(void)
{
	far_jump();
	near_jump();
	if (!sigsetjmp(signal_landing, 1))
		leave();
	leaf();
	return 0;
}
