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
	if (size <= 0)
		return 0;

	/* Not in the array, whose rest stays as it was, nor on a crash handler's small stack. */
	int room = 2 * size + 2;
	size_t bytes = (size_t)room * sizeof(void *);
	long scratch =
		map_memory(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (syscall_failed(scratch))
		return keep_real_frames(array, size, array, NEXT(backtrace)(array, size));
	int count = NEXT(backtrace)((void **)scratch, room);

	count = keep_real_frames(array, size, (void **)scratch, count);
	SYSCALL(munmap, scratch, bytes);
	return count;
}
