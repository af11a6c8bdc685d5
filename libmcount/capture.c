#include "libmcount/capture.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "libmcount/clock.h"
#include "libmcount/links.h"
#include "libmcount/modules.h"
#include "libmcount/native_stack.h"
#include "libmcount/peek.h"
#include "libmcount/recorder.h"
#include "libmcount/result_addresses.h"
#include "libmcount/start.h"
#include "libmcount/thread.h"

_Static_assert(offsetof(struct captured_registers, words) == CAPTURED_WORDS &&
		       offsetof(struct captured_registers, site) == CAPTURED_SITE &&
		       offsetof(struct captured_registers, result_address) ==
			       CAPTURED_RESULT_ADDRESS &&
		       sizeof(struct captured_registers) <= CAPTURED_SIZE,
	       "capture.h is out of date");

#define KNOWN_SITE_BITS 16
#define PROBE_LIMIT 32
#define RETIRED_SITE 1
#define KEPT_TARGET_LIMIT 0x40000
#define RESULT_FLOAT_BYTES 64
#define COUNTER_BYTES (5 * sizeof(uint64_t))
/* A message up to this size is made on the stack, which saves blocking signals. */
#define SMALL_MESSAGE_SIZE 496

struct answer {
	uintptr_t address;
	struct capture_request request;
	const struct capture_target *targets;
};

/* What the recorder has answered. A site that finds no place here asks each time. */
static struct known_site {
	_Atomic uintptr_t site;
	_Atomic bool is_ready;
	struct answer answer;
} known_sites[1 << KNOWN_SITE_BITS];
static _Atomic bool has_known_sites;
static struct capture_target kept_targets[KEPT_TARGET_LIMIT];
static _Atomic size_t kept_target_count;

struct message {
	uint8_t *bytes;
	size_t size;
};

/* `targets` has room for CAPTURE_TARGET_LIMIT. The request's id is 0 if no answer came. */
static struct answer ask(uintptr_t site, struct capture_target *targets)
{
	struct place place = modules_place(machine_code_address(site));
	struct request *request = request_begin();
	struct answer answer = { .targets = targets };

	if (!request)
		return answer;
	request->module = place.module;
	request->area = place.address;
	if (request_send(request, REQUEST_CAPTURE)) {
		memcpy(&answer.request, request->path, sizeof(answer.request));
		answer.request.target_count =
			MIN(answer.request.target_count, CAPTURE_TARGET_LIMIT);
		memcpy(targets, request->path + offsetof(struct capture_order, targets),
		       answer.request.target_count * sizeof(*targets));
		answer.address = place.bias + (uintptr_t)request->area;
	}
	request_end(request);
	return answer;
}

static bool keep_targets(struct answer *answer)
{
	size_t count = answer->request.target_count, first = kept_target_count;

	do {
		if (first + count > KEPT_TARGET_LIMIT)
			return false;
	} while (!atomic_compare_exchange_weak(&kept_target_count, &first, first + count));
	answer->targets =
		memcpy(&kept_targets[first], answer->targets, count * sizeof(*kept_targets));
	return true;
}

static struct known_site *place_for(uintptr_t site, uint32_t probe)
{
	uint32_t home = (uint32_t)site * BUCKET_MULTIPLIER >> (32 - KNOWN_SITE_BITS);

	return &known_sites[(home + probe) % COUNT_OF(known_sites)];
}

static const struct answer *recall(uintptr_t site)
{
	for (uint32_t i = 0; i < PROBE_LIMIT && place_for(site, i)->site; i++) {
		struct known_site *known = place_for(site, i);

		if (known->site == site && known->is_ready)
			return &known->answer;
	}
	return NULL;
}

static struct answer learn(uintptr_t site, struct capture_target *targets)
{
	const struct answer *answered = recall(site);
	struct known_site *place = NULL;

	if (answered)
		return *answered;
	for (uint32_t i = 0; i < PROBE_LIMIT && !place; i++) {
		struct known_site *known = place_for(site, i);

		if (!known->site &&
		    atomic_compare_exchange_strong(&known->site, &(uintptr_t){ 0 }, site))
			place = known;
	}
	has_known_sites = true;
	struct answer answer = ask(site, targets);

	if (place && keep_targets(&answer)) {
		place->answer = answer;
		place->is_ready = true;
	} else if (place) {
		place->site = 0;
	}
	return answer;
}

void captures_retire(uintptr_t start, size_t size)
{
	for (size_t i = 0; has_known_sites && i < COUNT_OF(known_sites); i++) {
		if (known_sites[i].site - start < size)
			known_sites[i].site = RETIRED_SITE;
	}
}

/* Inlined, so that a constant size makes it a store. */
static inline void put(struct message *message, const void *bytes, size_t size)
{
	__builtin_memcpy(message->bytes + message->size, bytes, size);
	message->size += size;
}

static void put_number(struct message *message, uint64_t number)
{
	put(message, &number, sizeof(number));
}

static void put_statm(struct message *message)
{
	long descriptor = SYSCALL(openat, AT_FDCWD, "/proc/self/statm", O_RDONLY | O_CLOEXEC);
	char text[64] = "";
	const char *digit = text;

	if (!syscall_failed(descriptor)) {
		SYSCALL(read, descriptor, text, sizeof(text) - 1);
		SYSCALL(close, descriptor);
	}
	for (int field = 0; field < 3; field++) {
		uint64_t pages = 0;

		for (; *digit >= '0'; digit++)
			pages = pages * 10 + (uint64_t)(*digit - '0');
		digit += *digit == ' ';
		put_number(message, pages * (page_size / KIB));
	}
}

static void put_page_faults(struct message *message)
{
	enum { MINOR = 8, MAJOR, KERNEL_RUSAGE_WORDS = 18 };
	unsigned long usage[KERNEL_RUSAGE_WORDS] = { 0 };

	SYSCALL(getrusage, RUSAGE_SELF, usage);
	put_number(message, usage[MAJOR]);
	put_number(message, usage[MINOR]);
}

/* These give the length, or CAPTURE_UNREADABLE. */
static uint16_t read_string(uint8_t *to, uintptr_t address, size_t size)
{
	size_t readable = peek(to, address, size);
	uint16_t length = 0;

	while (length < readable && to[length])
		length++;
	return readable ? length : CAPTURE_UNREADABLE;
}

static uint16_t read_target(uint8_t *to, struct capture_target target, uintptr_t address)
{
	switch (target.kind) {
	case TARGET_STRUCT:
		return (uint16_t)peek(to, address, target.size);
	case TARGET_STD_STRING: /* libstdc++'s starts with a pointer to its text */
		if (peek(&address, address, sizeof(address)) != sizeof(address))
			return CAPTURE_UNREADABLE;
		/* fall through */
	default:
		return read_string(to, address, target.size);
	}
}

static void put_target(struct message *message, struct capture_target target, uintptr_t address)
{
	put(message, &target, sizeof(target));
	uint16_t length =
		read_target(message->bytes + message->size + sizeof(length), target, address);

	put(message, &length, sizeof(length));
	message->size += length == CAPTURE_UNREADABLE ? 0 : length;
}

/* Most pointers are to the heap or a stack, and get no target. */
static bool put_symbol(struct message *message, struct capture_target target, uintptr_t address)
{
	struct place place = modules_place(address);

	if (place.module == NO_MODULE || place.is_thunk)
		return false;
	put(message, &target, sizeof(target));
	put(message, &(uint16_t){ TARGET_SYMBOL_SIZE }, sizeof(uint16_t));
	put(message, &place.module, sizeof(place.module));
	put_number(message, place.address);
	return true;
}

static size_t largest_size(const struct answer *what)
{
	size_t size = sizeof(what->request) + what->request.word_count * sizeof(uintptr_t) +
		      what->request.float_bytes + COUNTER_BYTES;

	for (size_t i = 0; i < what->request.target_count; i++)
		size += sizeof(*what->targets) + sizeof(uint16_t) + what->targets[i].size;
	return size;
}

/* The first `register_count` words are in `registers`, and the others on the stack after `slot`. */
static size_t write_message(void *room, uintptr_t slot, struct answer *what,
			    const struct captured_registers *registers, size_t register_count)
{
	struct capture_request *request = &what->request;
	struct message message = { room, 0 };
	size_t word_bytes = request->word_count * sizeof(uintptr_t);
	size_t known = MIN(word_bytes, register_count * sizeof(uintptr_t));

	request->word_size = sizeof(uintptr_t);
	put(&message, request, sizeof(*request));
	uint8_t *words = message.bytes + message.size;

	for (size_t i = 0; i < known; i += sizeof(uintptr_t))
		__builtin_memcpy(words + i, (const char *)registers->words + i, sizeof(uintptr_t));
	if (known < word_bytes) {
		known += peek(words + known, slot + sizeof(uintptr_t), word_bytes - known);
		memset(words + known, 0, word_bytes - known);
	}
	message.size += word_bytes;
	if (request->float_bytes)
		put(&message, registers->floats, request->float_bytes);
	if (request->flags & CAPTURE_STATM)
		put_statm(&message);
	if (request->flags & CAPTURE_PAGE_FAULTS)
		put_page_faults(&message);
	for (size_t i = 0; i < request->target_count; i++) {
		uintptr_t address;

		__builtin_memcpy(&address, words + what->targets[i].word * sizeof(address),
				 sizeof(address));
		if (what->targets[i].kind != TARGET_SYMBOL)
			put_target(&message, what->targets[i], address);
		else if (!put_symbol(&message, what->targets[i], address))
			((struct capture_request *)room)->target_count--;
	}
	return message.size;
}

/* Under an emulator, peek() needs signals blocked. So does a native stack, and statm's descriptor.
 */
static bool is_simple(const struct answer *what)
{
	return thread_has_ring() && !session->is_emulated &&
	       !(what->request.flags & (CAPTURE_NATIVE_STACK | CAPTURE_STATM)) &&
	       largest_size(what) <= SMALL_MESSAGE_SIZE;
}

__attribute__((noinline)) static void send_simple(enum ring_message kind, uintptr_t slot,
						  struct answer *what,
						  const struct captured_registers *registers,
						  size_t register_count)
{
	struct ring_cell cells[1 + SMALL_MESSAGE_SIZE / RING_CELL_SIZE];
	size_t size = write_message(cells + 1, slot, what, registers, register_count);

	/* Values take the time of their event. Only counters make a note of their own. */
	thread_send_cells(what->request.flags & CAPTURE_PAGE_FAULTS ? clock_read() : 0, kind, slot,
			  cells, size);
}

/* After thread_begin(). It writes straight into the ring, since a thread's stack may be small. */
static void send_any(enum ring_message kind, uintptr_t slot, struct answer *what,
		     const struct captured_registers *registers, size_t register_count)
{
	void *room = thread_reserve(largest_size(what));

	if (room)
		thread_commit(kind, slot,
			      write_message(room, slot, what, registers, register_count));
}

/* The usual hook then finds the link. A tail call takes its caller's return through such a stub. */
static void arrange_for_exit(uintptr_t site, uintptr_t *slot, const struct capture_request *request,
			     uintptr_t result_address)
{
	struct link *earlier = is_stub(*slot) ? link_of_stub(*slot) : NULL;
	struct link *link = earlier && earlier->capture_flags ?
				    earlier :
				    link_get_with_result(site, real_return_address(*slot));

	if (!link)
		return;
	if (request->flags & CAPTURE_RESULT_ADDRESS) {
		/* A tail call may make just a part of its caller's result. Then neither is read. */
		uintptr_t callers = link == earlier ? result_address_take((uintptr_t)slot) : 0;

		result_address_keep((uintptr_t)slot,
				    callers && callers != result_address ? 0 : result_address);
	}
	link->capture_flags |= request->flags & ~CAPTURE_NATIVE_STACK;
	if (request->result_size > link->result_size)
		link->result_size = request->result_size;
	if (earlier)
		*slot += (uintptr_t)(link - earlier) * STUB_SIZE;
}

static void begin_call(uintptr_t site, uintptr_t *slot, struct captured_registers *registers,
		       unsigned hook, struct answer *answer)
{
	const uint16_t exit_flags = CAPTURE_STATM | CAPTURE_PAGE_FAULTS | CAPTURE_RESULT;
	struct capture_request *request = &answer->request;

	/* An unwinder looks up the address before a return address. */
	registers->site = answer->address + 1;
	if (request->flags & CAPTURE_NATIVE_STACK)
		request->native_stack = native_stack_of_call(answer->address, slot);
	if (hook == HOOK_HIJACK && (request->flags & exit_flags))
		arrange_for_exit(site, slot, request, registers->result_address);
}

__attribute__((noinline)) static void capture_any_entry(uintptr_t site, uintptr_t *slot,
							struct captured_registers *registers,
							unsigned hook)
{
	struct capture_target targets[CAPTURE_TARGET_LIMIT];
	signal_mask mask;

	if (!thread_begin(&mask))
		return;
	struct answer answer = learn(site, targets);

	if (answer.request.id) {
		begin_call(site, slot, registers, hook, &answer);
		send_any(RING_ARGUMENTS, (uintptr_t)slot, &answer, registers,
			 MACHINE_ARGUMENT_REGISTERS);
	}
	thread_end(&mask);
}

void capture_entry(uintptr_t site, uintptr_t *slot, struct captured_registers *registers,
		   unsigned hook)
{
	const struct answer *known = recall(site);

	registers->site = 0;
	if (known && !known->request.id)
		return;
	if (!known || !is_simple(known)) {
		capture_any_entry(site, slot, registers, hook);
		return;
	}
	struct answer answer = *known;

	begin_call(site, slot, registers, hook, &answer);
	send_simple(RING_ARGUMENTS, (uintptr_t)slot, &answer, registers,
		    MACHINE_ARGUMENT_REGISTERS);
}

/* The calls of a chain of tail calls may each have their own view of the one result. */
static uint16_t list_result_targets(uint16_t flags, uint16_t struct_size,
				    struct capture_target *targets)
{
	uint16_t in_memory = flags & CAPTURE_RESULT_ADDRESS ? RESULT_ADDRESS_WORD : 0, count = 0;

	if (flags & CAPTURE_RESULT_STRING)
		targets[count++] = (struct capture_target){ 0, TARGET_STRING, CAPTURE_STRING_SIZE };
	if (flags & CAPTURE_RESULT_SYMBOL)
		targets[count++] = (struct capture_target){ 0, TARGET_SYMBOL, TARGET_SYMBOL_SIZE };
	if (flags & CAPTURE_RESULT_STD_STRING)
		targets[count++] = (struct capture_target){ in_memory, TARGET_STD_STRING,
							    CAPTURE_STRING_SIZE };
	if (struct_size)
		targets[count++] = (struct capture_target){ in_memory, TARGET_STRUCT, struct_size };
	return count;
}

void capture_exit(uint32_t code, uintptr_t slot, struct captured_registers *registers)
{
	const struct link *link = &tables.links[code / LINK_SIZE];
	uint16_t flags = link->capture_flags;
	struct capture_target targets[TARGET_KINDS];
	signal_mask mask;

	/* There are no flags where the stub stands in for a plain one. */
	if (!flags)
		return;
	struct answer answer = {
		.request = { .flags = flags,
			     .word_count = RESULT_ADDRESS_WORD + 1,
			     .float_bytes = flags & CAPTURE_RESULT_FLOATS ? RESULT_FLOAT_BYTES : 0,
			     .target_count =
				     list_result_targets(flags, link->result_size, targets) },
		.targets = targets,
	};

	registers->words[RESULT_ADDRESS_WORD] =
		flags & CAPTURE_RESULT_ADDRESS ? result_address_take(slot) : 0;
	if (is_simple(&answer)) {
		send_simple(RING_RESULT, slot, &answer, registers, answer.request.word_count);
	} else if (thread_begin(&mask)) {
		send_any(RING_RESULT, slot, &answer, registers, answer.request.word_count);
		thread_end(&mask);
	}
}
