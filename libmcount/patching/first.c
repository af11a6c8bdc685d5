/*
 * A site's flags alone make the recording right. Taking its jump out only saves time, so that may
 * be put off, or fail where code cannot be written.
 */
#include "libmcount/patching/first.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "libmcount/generations.h"
#include "libmcount/patching/protection.h"
#include "libmcount/process.h"
#include "libmcount/surroundings.h"
#include "libmcount/thread.h"
#include "utils/protocol/plan_first.h"

/*
 * A removal costs two system calls and a copied page, so it waits until that pays: for so many
 * calls that come here, or so many that a thunk counts by itself.
 */
#define CALLS_BEFORE_REMOVAL 200
#define CREDIT_BEFORE_REMOVAL 1000
/*
 * A module with thousands of functions would lose a quarter of its speed either way. So its code is
 * left writable, which makes a removal cheap.
 */
#define LARGE_AREA (512 * KIB)
#define CREDIT_IN_LARGE_MODULE 8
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

static bool is_witness(const struct module *module, uintptr_t code, size_t size)
{
	return code < (uintptr_t)(module->witness + 1) && (uintptr_t)module->witness < code + size;
}

static void remove_jump(struct module *module, const struct plan_first_site *site)
{
	uintptr_t code = (uintptr_t)site + (uintptr_t)(intptr_t)site->code_offset;
	uintptr_t page = ALIGN_DOWN(code, page_size);
	const uint8_t *bytes = site->bytes + (process_has_one_thread() ? site->lone_form : 0);

	if (site->size > sizeof(uintptr_t) || is_witness(module, code, site->size))
		return;
	if (module->area_size >= LARGE_AREA && !module->has_writable_code)
		module->has_writable_code = !protect_segments(module, PF_X, PROT_WRITE);
	/* This copies the page, and fails if the program has protected its code again. */
	if (module->has_writable_code &&
	    SYSCALL(madvise, page, page_size, MADV_POPULATE_WRITE) == 0) {
		store_at_once(code, bytes, site->size);
	} else if (SYSCALL(mprotect, page, page_size, PROT_READ | PROT_WRITE | PROT_EXEC) == 0) {
		store_at_once(code, bytes, site->size);
		SYSCALL(mprotect, page, page_size, PROT_READ | PROT_EXEC);
	}
}

static uint16_t thread_mark(void)
{
	return (uint16_t)((uint32_t)(uintptr_t)&this_thread * 0x9e3779b1U >> 16);
}

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)

static void retire(struct module *module, const struct plan_first_site *site,
		   struct plan_first_state *state)
{
	if (module && site->size &&
	    !atomic_flag_test_and_set_explicit(&is_removing, memory_order_acquire)) {
		generations.changing_threads++;
		if (module->is_patched)
			remove_jump(module, site);
		generations.changing_threads--;
		atomic_flag_clear_explicit(&is_removing, memory_order_release);
	}
	STORE(state->credit, INT16_MAX);
	STORE(state->is_done, 1);
}

/* Threads may lose counts here, which only delays the next step. */
bool first_call_note(uintptr_t continuation)
{
	const struct plan_first_site *site =
		(const struct plan_first_site *)(machine_code_address(continuation) -
						 MACHINE_FIRST_SITE_GAP) -
		1;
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

	struct module *module = modules_with_thunk((uintptr_t)site);

	if (!module || site->size == 0 || calls >= CALLS_BEFORE_REMOVAL ||
	    (is_settled && LOAD(state->credit) < 0)) {
		retire(module, site, state);
	} else {
		STORE(state->calls, MAX(calls, MAX_REPORTS) + 1);
		STORE(state->credit, module->area_size >= LARGE_AREA ? CREDIT_IN_LARGE_MODULE :
								       CREDIT_BEFORE_REMOVAL);
	}
	return false;
}
