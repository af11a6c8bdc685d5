#include "utils/record/target/inherited.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

void inherited_list(bool keeps_stdout, u32_vec *descriptors)
{
	DIR *directory = opendir("/proc/self/fd");

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		int descriptor = (int)strtol(entry->d_name, NULL, 10);

		if (isdigit(entry->d_name[0]) && descriptor != STDERR_FILENO &&
		    !(descriptor == STDOUT_FILENO && keeps_stdout) &&
		    !(fcntl(descriptor, F_GETFD) & FD_CLOEXEC) && !isatty(descriptor))
			VEC_PUSH(descriptors, (uint32_t)descriptor);
	}
	closedir(directory);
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
