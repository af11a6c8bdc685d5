/* backtrace() without the frames of the stubs, which the unwinder sees between the real ones. */
#include <execinfo.h>
#include <sys/mman.h>

#include "libmcount/links.h"
#include "libmcount/lookup.h"

/* The first frame is the wrapper's own. */
static int keep_real_frames(void **to, int room, void *const *from, int count)
{
	int kept = 0;

	for (int i = 1; i < count && kept < room; i++) {
		if (!is_stub((uintptr_t)from[i]))
			to[kept++] = from[i];
	}
	return kept;
}

EXPORT int backtrace(void **array, int size)
{
	int count = NEXT(backtrace)(array, size);

	if (count < size || size <= 0)
		return keep_real_frames(array, size, array, count);

	/* Not on the stack, which in a crash handler may be small. */
	int room = 2 * size + 2;
	size_t bytes = (size_t)room * sizeof(void *);
	long scratch =
		map_memory(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (syscall_failed(scratch))
		return keep_real_frames(array, size, array, count);
	count = NEXT(backtrace)((void **)scratch, room);
	count = keep_real_frames(array, size, (void **)scratch, count);
	SYSCALL(munmap, scratch, bytes);
	return count;
}
