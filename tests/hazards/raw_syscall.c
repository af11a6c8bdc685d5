// Every argument of syscall() and prctl() reaches the kernel, the last ones too.
// calls: wait_for_bits=2
#include "hazard.h"
#include <errno.h>
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

TRACED int wait_for_bits(long bits)
{
	int word = 0;
	return syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 1, NULL, NULL, bits) ? errno : 0;
}

int main(void)
{
	CHECK(wait_for_bits(0) == EINVAL);
	CHECK(wait_for_bits(1) == EAGAIN);
	CHECK(prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L) >= 0);
	CHECK(prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 1L) < 0);
}
