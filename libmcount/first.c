/*
 * A site's flags alone make the recording right. Taking its jump out only saves time, so that may
 * be put off, or fail where code cannot be written.
 */
#include "libmcount/first.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "libmcount/modules.h"
#include "libmcount/start.h"
#include "libmcount/thread.h"
#include "utils/base/plan_first.h"

/* A removal costs two system calls and a copied page: as much as so many calls that come here, */
#define CALLS_BEFORE_REMOVAL 200
/* or so many that a thunk counts by itself. Most functions run fewer times. */
#define CREDIT_BEFORE_REMOVAL 2000
/*
 * A thread may be stopped before its event is written, while another runs the function and ends the
 * process. So other threads report their calls too, until one that has reported comes again.
 */
#define MAX_REPORTS 16

/* Keeps one thread from protecting a page that another is about to write. Never waited for. */
static atomic_flag is_removing = ATOMIC_FLAG_INIT;

/* One store, so that another thread fetches the old instruction or the new and never a mixture. */
static void store_at_once(uintptr_t code, const uint8_t *bytes, size_t size)
{
	uintptr_t start = MAX(ALIGN_DOWN(code, sizeof(uintptr_t)), code + size - sizeof(uintptr_t));
	volatile uintptr_t *place = (volatile uintptr_t *)start;
	uintptr_t word = *place;

	memcpy((char *)&word + (code - start), bytes, size);
	*place = word;
	machine_flush_code((const void *)code, size);
}

static void remove_jump(const struct plan_first_site *site)
{
	uintptr_t code = (uintptr_t)site + (uintptr_t)(intptr_t)site->code_offset;
	uintptr_t page = ALIGN_DOWN(code, page_size);

	if (site->size > sizeof(uintptr_t) || modules_watch(code, site->size) ||
	    SYSCALL(mprotect, page, page_size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
		return;
	store_at_once(code, site->bytes, site->size);
	SYSCALL(mprotect, page, page_size, PROT_READ | PROT_EXEC);
}

static uint16_t thread_mark(void)
{
	return (uint16_t)((uint32_t)(uintptr_t)&this_thread * 0x9e3779b1U >> 16);
}

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)

static void retire(const struct plan_first_site *site, struct plan_first_state *state)
{
	if (site->size && !atomic_flag_test_and_set_explicit(&is_removing, memory_order_acquire)) {
		remove_jump(site);
		atomic_flag_clear_explicit(&is_removing, memory_order_release);
	}
	STORE(state->credit, INT16_MAX);
	STORE(state->is_done, 1);
}

/* Threads may lose counts here, which only delays the next step. */
bool first_call_note(uintptr_t continuation)
{
	const struct plan_first_site *site =
		(const struct plan_first_site *)machine_code_address(continuation) - 1;
	struct plan_first_state *state =
		(struct plan_first_state *)((uintptr_t)site +
					    (uintptr_t)(intptr_t)site->state_offset);
	uint8_t calls = LOAD(state->calls);
	bool is_settled = calls > MAX_REPORTS;

	if (calls == 0 || (calls < MAX_REPORTS && LOAD(state->last_thread) != thread_mark())) {
		STORE(state->last_thread, thread_mark());
		STORE(state->calls, calls + 1);
		STORE(state->credit, 0);
		return true;
	}
	if (site->size == 0 || calls >= CALLS_BEFORE_REMOVAL ||
	    (is_settled && LOAD(state->credit) < 0)) {
		retire(site, state);
	} else {
		STORE(state->calls, MAX(calls, MAX_REPORTS) + 1);
		STORE(state->credit, CREDIT_BEFORE_REMOVAL);
	}
	return false;
}
