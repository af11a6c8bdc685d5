#include "libmcount/links.h"

#include <sys/mman.h>

#include "libmcount/modules.h"
#include "libmcount/recorder.h"
#include "libmcount/thread.h"

_Static_assert(sizeof(struct link) == LINK_SIZE && offsetof(struct link, next) == LINK_NEXT &&
		       offsetof(struct link, return_address) == LINK_RETURN_ADDRESS &&
		       offsetof(struct link, after_entry) == LINK_AFTER_ENTRY &&
		       offsetof(struct link, after_exit) == LINK_AFTER_EXIT &&
		       offsetof(struct link, capture_flags) == LINK_CAPTURE_FLAGS,
	       "layout.h is out of date");
_Static_assert(offsetof(struct tables, cycle_generation) == TABLES_CYCLE_GENERATION &&
		       offsetof(struct tables, guess_mask) == TABLES_GUESS_MASK &&
		       offsetof(struct tables, buckets) == TABLES_BUCKETS &&
		       offsetof(struct tables, links) == TABLES_LINKS,
	       "layout.h is out of date");

/* The last links are kept for one per site, so that calls are counted when the rest are gone. */
#define SITE_ONLY_LINKS 0x40000
/* Making a link takes about as long as clearing the guesses of this many. */
#define CLEARED_PER_NEW_LINK 16

struct tables tables;
static _Atomic uint32_t next_with_stub = 1, next_with_result = PLAIN_STUB_COUNT,
			next_without_stub = STUB_COUNT;

uintptr_t real_return_address(uintptr_t address)
{
	return is_stub(address) ? link_of_stub(address)->return_address : address;
}

static _Atomic uint32_t *bucket_of(uintptr_t site, uintptr_t return_address)
{
	uint32_t hash = (uint32_t)(return_address + 8 * site) * BUCKET_MULTIPLIER;

	return &tables.buckets[hash >> (32 - BUCKET_BITS)];
}

static uint32_t find(uintptr_t site, uintptr_t return_address)
{
	uint32_t code = *bucket_of(site, return_address);

	for (const struct link *link; code; code = link->next) {
		link = &tables.links[code / LINK_SIZE];
		if (link->site == site && link->return_address == return_address)
			break;
	}
	return code;
}

static uint32_t take_number(_Atomic uint32_t *next, uint32_t end)
{
	uint32_t number = *next;

	while (number < end && !atomic_compare_exchange_weak(next, &number, number + 1))
		;
	return number < end ? number : 0;
}

static void clear_guesses(uint32_t first, uint32_t end)
{
	for (struct link *link = &tables.links[first]; link < &tables.links[end]; link++) {
		atomic_store_explicit(&link->after_entry, 0, memory_order_relaxed);
		atomic_store_explicit(&link->after_exit, 0, memory_order_relaxed);
	}
}

/* A child does without until it has shown that it will not just exec, and so waste the work. */
static void start_guessing_if_worthwhile(void)
{
	if (tables.guess_mask)
		return;
	uint32_t total = next_with_stub + (next_with_result - PLAIN_STUB_COUNT) +
			 (next_without_stub - STUB_COUNT);

	if (++tables.unguessed_links < total / CLEARED_PER_NEW_LINK)
		return;
	clear_guesses(0, next_with_stub);
	clear_guesses(PLAIN_STUB_COUNT, next_with_result);
	clear_guesses(STUB_COUNT, next_without_stub);
	tables.guess_mask = UINT32_MAX;
}

static uint32_t define(uint32_t number, uintptr_t site, uintptr_t return_address,
		       enum link_kind kind)
{
	struct place callee = modules_place(machine_code_address(site));
	struct place caller =
		modules_place(machine_code_address(real_return_address(return_address)));
	struct ring_link message = {
		.number = number,
		.kind = (uint16_t)kind,
		.site_is_thunk = callee.is_thunk,
		.site_module = callee.module,
		.site = callee.address,
		.caller_module = caller.is_thunk ? NO_MODULE : caller.module,
		.return_address = caller.address,
	};
	_Atomic uint32_t *bucket = bucket_of(site, return_address);
	struct link *link = &tables.links[number];
	uint32_t first = *bucket;

	modules_announce(callee.loaded);
	/* First, so that the recorder can always find a link that another thread has used. */
	thread_send_alone(RING_LINK, 0, &message, sizeof(message));
	link->site = site;
	link->return_address = return_address;
	/* Releases the fields to the trampolines, whose loads depend on the bucket's value. */
	do
		link->next = first;
	while (!atomic_compare_exchange_weak(bucket, &first, number * LINK_SIZE));
	start_guessing_if_worthwhile();
	return number * LINK_SIZE;
}

uint32_t link_get(uintptr_t site, uintptr_t return_address, enum link_kind kind)
{
	uint32_t code = find(site, return_address), number;

	if (code)
		return code;
	if (kind == LINK_HIJACKED) {
		number = take_number(&next_with_stub, PLAIN_STUB_COUNT) ?:
				 take_number(&next_with_result, STUB_COUNT);
		if (number)
			return define(number, site, return_address, kind);
		recorder_count_loss(LOST_NO_STUB);
		kind = LINK_ENTRY_ONLY;
	}
	number = take_number(&next_without_stub, LINK_COUNT - SITE_ONLY_LINKS);
	if (number)
		return define(number, site, return_address, kind);

	/* No call returns to an address as low as `kind`, which keeps the kinds apart. */
	code = find(site, kind);
	if (!code && (number = take_number(&next_without_stub, LINK_COUNT)))
		code = define(number, site, kind, kind);
	if (!code)
		recorder_count_loss(LOST_NO_LINK);
	return code;
}

struct link *link_get_with_result(uintptr_t site, uintptr_t return_address)
{
	uint32_t number = find(site, return_address) / LINK_SIZE;

	if (!number && (number = take_number(&next_with_result, STUB_COUNT)))
		define(number, site, return_address, LINK_HIJACKED);
	if (number >= PLAIN_STUB_COUNT && number < STUB_COUNT)
		return &tables.links[number];
	recorder_count_loss(LOST_NO_RESULT_STUB);
	return NULL;
}

static void retire_among(uint32_t first, uint32_t end, uintptr_t start, size_t size)
{
	for (struct link *link = &tables.links[first]; link < &tables.links[end]; link++) {
		if (link->site - start < size ||
		    machine_code_address(link->return_address) - start < size)
			link->site = 0;
	}
}

void links_retire(uintptr_t start, size_t size)
{
	retire_among(1, next_with_stub, start, size);
	retire_among(PLAIN_STUB_COUNT, next_with_result, start, size);
	retire_among(STUB_COUNT, next_without_stub, start, size);
}

void links_prepare(void)
{
	/* Kernels before 5.14 refuse, and then the hooks take the faults. */
	SYSCALL(madvise, tables.buckets, sizeof(tables.buckets), MADV_POPULATE_WRITE);
}

void links_wipe_at_fork(void)
{
	SYSCALL(madvise, &tables, TABLES_LINKS, MADV_WIPEONFORK);
}

void links_wipe(void)
{
	if (tables.generation)
		memset(&tables, 0, TABLES_LINKS);
}
