#include "utils/record/target/inherited.h"

#include <fcntl.h>
#include <unistd.h>

#include "utils/record/target/proc.h"

void inherited_list(bool keeps_stdout, u32_vec *descriptors)
{
	AUTO_VEC u32_vec all = { 0 };

	proc_list("/proc/self/fd", &all);
	/* That of the listing is closed by now, and so fails the test of its flags. */
	VEC_FOR_EACH (number, &all) {
		int descriptor = (int)*number;

		if (descriptor != STDERR_FILENO && !(descriptor == STDOUT_FILENO && keeps_stdout) &&
		    !(fcntl(descriptor, F_GETFD) & FD_CLOEXEC) && !isatty(descriptor))
			VEC_PUSH(descriptors, *number);
	}
}

void inherited_let_go(const u32_vec *descriptors)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null < 0)
		return;
	VEC_FOR_EACH (descriptor, descriptors)
		dup2(null, (int)*descriptor);
	close(null);
}
