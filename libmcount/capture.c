#include "libmcount/capture.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "libmcount/links.h"
#include "libmcount/modules.h"
#include "libmcount/native_stack.h"
#include "libmcount/peek.h"
#include "libmcount/recorder.h"
#include "libmcount/start.h"
#include "libmcount/thread.h"

_Static_assert(offsetof(struct captured_registers, words) == CAPTURED_WORDS &&
		       offsetof(struct captured_registers, site) == CAPTURED_SITE &&
		       sizeof(struct captured_registers) <= CAPTURED_SIZE,
	       "capture.h is out of date");

#define KNOWN_SITE_BITS 16
#define PROBE_LIMIT 32
#define RETIRED_SITE 1
#define RESULT_WORDS 2
#define RESULT_FLOAT_BYTES 64

/* What the recorder has answered. A site that finds no place here asks each time. */
static struct known_site {
	_Atomic uintptr_t site;
	_Atomic bool is_ready;
	uintptr_t address;
	struct capture_request request;
} known_sites[1 << KNOWN_SITE_BITS];
static _Atomic bool has_known_sites;

struct message {
	size_t size;
	uint8_t bytes[sizeof(struct capture_request) + CAPTURE_WORD_LIMIT * (8 + 12) +
		      CAPTURE_FLOAT_BYTES + 5 * 8 +
		      CAPTURE_STRING_LIMIT * (1 + CAPTURE_STRING_SIZE)];
};

static bool ask(uintptr_t site, struct known_site *answer)
{
	struct place place = modules_place(machine_code_address(site));
	struct request *request = request_begin();

	if (!request)
		return false;
	request->module = place.module;
	request->area = place.address;
	bool is_answered = request_send(request, REQUEST_CAPTURE);

	memcpy(&answer->request, request->path, sizeof(answer->request));
	answer->address = place.bias + (uintptr_t)request->area;
	request_end(request);
	return is_answered;
}

static bool learn(uintptr_t site, struct known_site *answer)
{
	uint32_t home = (uint32_t)site * BUCKET_MULTIPLIER >> (32 - KNOWN_SITE_BITS);
	struct known_site *place = NULL;

	for (uint32_t i = 0; i < PROBE_LIMIT && !place; i++) {
		struct known_site *known = &known_sites[(home + i) % COUNT_OF(known_sites)];

		if (known->site == site && known->is_ready) {
			*answer = *known;
			return true;
		}
		if (!known->site &&
		    atomic_compare_exchange_strong(&known->site, &(uintptr_t){ 0 }, site))
			place = known;
	}
	has_known_sites = true;
	bool is_answered = ask(site, answer);

	if (!is_answered)
		answer->request = (struct capture_request){ 0 };
	if (place) {
		place->request = answer->request;
		place->address = answer->address;
		place->is_ready = true;
	}
	return is_answered;
}

void captures_retire(uintptr_t start, size_t size)
{
	for (size_t i = 0; has_known_sites && i < COUNT_OF(known_sites); i++) {
		if (known_sites[i].site - start < size)
			known_sites[i].site = RETIRED_SITE;
	}
}

static void put(struct message *message, const void *bytes, size_t size)
{
	memcpy(message->bytes + message->size, bytes, size);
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

/* libstdc++'s string starts with a pointer to its text. */
static void put_string(struct message *message, uintptr_t address, bool is_std_string)
{
	uint8_t *length = &message->bytes[message->size++];

	if (is_std_string && peek(&address, address, sizeof(address)) != sizeof(address))
		address = 0;
	size_t readable = peek(length + 1, address, CAPTURE_STRING_SIZE);

	for (*length = 0; *length < readable && length[1 + *length];)
		++*length;
	message->size += *length;
	if (!readable)
		*length = CAPTURE_UNREADABLE;
}

static void put_block(struct message *message, uintptr_t address)
{
	_Static_assert(CAPTURE_BLOCK_SIZE <= CAPTURE_STRING_SIZE, "a block takes a string's room");
	uint8_t *length = &message->bytes[message->size++];

	*length = (uint8_t)peek(length + 1, address, CAPTURE_BLOCK_SIZE);
	message->size += *length;
}

static void put_symbol(struct message *message, uintptr_t address)
{
	struct place place = modules_place(address);

	put(message, place.is_thunk ? &(uint32_t){ NO_MODULE } : &place.module, sizeof(uint32_t));
	put_number(message, place.address);
}

static void compose(struct message *message, const struct capture_request *request,
		    const uintptr_t *words, const uint8_t *floats)
{
	size_t count = MIN(request->word_count, CAPTURE_WORD_LIMIT), strings = 0;

	message->size = 0;
	put(message, request, sizeof(*request));
	for (size_t i = 0; i < count; i++)
		put_number(message, words[i]);
	put(message, floats, MIN(request->float_bytes, CAPTURE_FLOAT_BYTES));
	if (request->flags & CAPTURE_STATM)
		put_statm(message);
	if (request->flags & CAPTURE_PAGE_FAULTS)
		put_page_faults(message);
	for (size_t i = 0; i < count; i++) {
		bool is_std_string = request->std_string_words >> i & 1;

		if ((is_std_string || (request->string_words >> i & 1)) &&
		    strings++ < CAPTURE_STRING_LIMIT)
			put_string(message, words[i], is_std_string);
		else if ((request->block_words >> i & 1) && strings++ < CAPTURE_STRING_LIMIT)
			put_block(message, words[i]);
		if (request->symbol_words >> i & 1)
			put_symbol(message, words[i]);
	}
}

/* The usual hook then finds the link. A tail call takes its caller's return through such a stub. */
static void arrange_for_exit(uintptr_t site, uintptr_t *slot, uint8_t flags)
{
	struct link *earlier = is_stub(*slot) ? link_of_stub(*slot) : NULL;
	struct link *link = earlier && earlier->capture_flags ?
				    earlier :
				    link_get_with_result(site, real_return_address(*slot));

	if (!link)
		return;
	link->capture_flags |= flags;
	if (earlier)
		*slot += (uintptr_t)(link - earlier) * STUB_SIZE;
}

void capture_entry(uintptr_t site, uintptr_t *slot, struct captured_registers *registers,
		   unsigned hook)
{
	const uint8_t exit_flags = CAPTURE_STATM | CAPTURE_PAGE_FAULTS | CAPTURE_RESULT;
	uintptr_t words[CAPTURE_WORD_LIMIT] = { 0 };
	struct known_site known;
	struct capture_request *request = &known.request;
	struct message message;
	signal_mask mask;

	registers->site = 0;
	if (!thread_begin(&mask))
		return;
	if (learn(site, &known) && request->id) {
		size_t count = MIN(request->word_count, CAPTURE_WORD_LIMIT);

		memcpy(words, registers->words, MACHINE_ARGUMENT_REGISTERS * sizeof(*words));
		if (count > MACHINE_ARGUMENT_REGISTERS)
			peek(words + MACHINE_ARGUMENT_REGISTERS, (uintptr_t)(slot + 1),
			     (count - MACHINE_ARGUMENT_REGISTERS) * sizeof(*words));
		/* An unwinder looks up the address before a return address. */
		registers->site = known.address + 1;
		if (request->flags & CAPTURE_NATIVE_STACK)
			request->native_stack = native_stack_of_call(known.address, slot);
		if (hook == HOOK_HIJACK && (request->flags & exit_flags))
			arrange_for_exit(site, slot, request->flags & ~CAPTURE_NATIVE_STACK);
		compose(&message, request, words, registers->floats);
		thread_send(RING_ARGUMENTS, (uintptr_t)slot, message.bytes, message.size);
	}
	thread_end(&mask);
}

void capture_exit(uint32_t code, uintptr_t slot, const struct captured_registers *registers)
{
	uint8_t flags = tables.links[code / LINK_SIZE].capture_flags;
	const struct capture_request request = {
		.flags = flags,
		.word_count = RESULT_WORDS,
		.float_bytes = RESULT_FLOAT_BYTES,
		.string_words = (flags & CAPTURE_RESULT_STRING) != 0,
		.std_string_words = (flags & CAPTURE_RESULT_STD_STRING) != 0,
		.block_words = (flags & CAPTURE_RESULT_BLOCK) != 0,
		.symbol_words = (flags & CAPTURE_RESULT_SYMBOL) != 0,
	};
	struct message message;
	signal_mask mask;

	if (!thread_begin(&mask))
		return;
	compose(&message, &request, registers->words, registers->floats);
	thread_send(RING_RESULT, slot, message.bytes, message.size);
	thread_end(&mask);
}
