#include "libmcount/sequences.h"

#include <pthread.h>
#include <sys/rseq.h>

#include "libmcount/lookup.h"
#include "libmcount/thread_state.h"

#pragma weak __rseq_offset
#pragma weak __rseq_size

static enum { OF_NO_ONE, OF_GLIBC, OF_OUR_OWN } source;
/* A common symbol comes last. So it takes none of the room that glibc, which never needs it, has to
 * spare. */
HIDDEN __attribute__((common)) __thread struct rseq own_area;
static __thread enum { UNTRIED, REGISTERED, GIVEN_UP } own_state;
/* In a dynamic musl program, a key's destructor tells of a thread's end. */
static pthread_key_t end_key;
static __typeof__(&pthread_setspecific) set_key;

/*
 * From the thread pointer to the field that arms a sequence. It is 0 before the start, and where
 * the hooks are to store exclusively. In .bss it would be too far for AArch64's to load.
 */
__attribute__((section(".data"))) ptrdiff_t rseq_cs_offset;

void sequences_leave(void)
{
	bool is_registered = own_state == REGISTERED;

	own_state = GIVEN_UP;
	if (!is_registered)
		return;
	this_thread.ring->limit = 0;
	SYSCALL(rseq, &own_area, sizeof(own_area), RSEQ_FLAG_UNREGISTER, RSEQ_SIG);
}

/* A detached thread of musl's unmaps its own storage, and the kernel must not write there after. */
static void give_up_area(void *unused)
{
	(void)unused;
	sequences_leave();
}

EXPORT void tracer_unmap_thread(void *start, size_t size);
void tracer_unmap_thread(void *start, size_t size)
{
	give_up_area(NULL);
	((__typeof__(&tracer_unmap_thread))lookup_in_libc("__unmapself"))(start, size);
}

static bool watch_ends_of_threads(void)
{
	__typeof__(&pthread_key_create) make_key = lookup_in_libc("pthread_key_create");

	set_key = lookup_in_libc("pthread_setspecific");
	return make_key && set_key && !make_key(&end_key, give_up_area);
}

/* Where the storage lies above the thread pointer, a static program's cannot be aligned for rseq.
 */
void sequences_start(void)
{
	if (&__rseq_size)
		source = __rseq_size ? OF_GLIBC : OF_NO_ONE;
	else if (is_static_program() ? !MACHINE_STORES_EXCLUSIVELY :
				       (lookup_has_musl() && watch_ends_of_threads()))
		source = OF_OUR_OWN;
	ptrdiff_t area = source == OF_GLIBC ?
				 __rseq_offset :
				 (char *)&own_area - (char *)__builtin_thread_pointer();

	if (source != OF_NO_ONE || !MACHINE_STORES_EXCLUSIVELY)
		rseq_cs_offset = area + (ptrdiff_t)offsetof(struct rseq, rseq_cs);
}

/* A child of vfork or clone runs on its parent's storage, and must leave the area alone. */
static void register_area(void)
{
	if (!this_thread.ring || this_thread.ring->owner.tid != SYSCALL(gettid))
		return;
	own_state = SYSCALL(rseq, &own_area, sizeof(own_area), 0, RSEQ_SIG) ? GIVEN_UP : REGISTERED;
	/* It only stores a pointer, so a hook may call it. */
	if (set_key)
		set_key(end_key, &own_area);
}

bool sequences_let_hooks_commit(void)
{
	const volatile struct rseq *area =
		(const void *)((char *)__builtin_thread_pointer() + rseq_cs_offset -
			       offsetof(struct rseq, rseq_cs));

	if (source == OF_NO_ONE)
		return MACHINE_STORES_EXCLUSIVELY;
	if (source == OF_OUR_OWN && own_state == UNTRIED)
		register_area();
	return source == OF_GLIBC ? (int32_t)area->cpu_id >= 0 : own_state == REGISTERED;
}
