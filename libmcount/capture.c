#include "libmcount/capture.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "libmcount/capture_specs.h"
#include "libmcount/clock.h"
#include "libmcount/kept_words.h"
#include "libmcount/modules.h"
#include "libmcount/native_stack.h"
#include "libmcount/peek.h"
#include "libmcount/recorder.h"
#include "libmcount/surroundings.h"
#include "libmcount/thread.h"
#include "libmcount/wanted_results.h"

_Static_assert(offsetof(struct captured_registers, words) == CAPTURED_WORDS &&
		       offsetof(struct captured_registers, result_address) ==
			       CAPTURED_RESULT_ADDRESS &&
		       sizeof(struct captured_registers) <= CAPTURED_SIZE,
	       "capture.h is out of date");

#define RESULT_FLOAT_BYTES 64
/* A message up to this size is made on the stack, which saves blocking signals. */
#define SMALL_MESSAGE_SIZE 496

struct message {
	uint8_t *bytes;
	size_t size;
	uintptr_t slot;
};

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
	for (int field = 0; field < STATM_COUNTERS; field++) {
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
static uint16_t read_string(uintptr_t slot, uint8_t *to, uintptr_t address, size_t size)
{
	size_t readable = peek_text(slot, to, address, size);

	return readable ? (uint16_t)(readable - !to[readable - 1]) : CAPTURE_UNREADABLE;
}

/* libstdc++'s starts with a pointer to its text. */
static uint16_t read_std_string(uintptr_t slot, uint8_t *to, uintptr_t address, size_t size)
{
	uintptr_t text;

	if (peek(slot, &text, address, sizeof(text)) != sizeof(text))
		return CAPTURE_UNREADABLE;
	uint16_t length = read_string(slot, to, text, size);

	if (length != CAPTURE_UNREADABLE)
		return length;
	*to = '\0';
	__builtin_memcpy(to + 1, &text, sizeof(text));
	return 1 + sizeof(text);
}

static uint16_t read_target(uintptr_t slot, uint8_t *to, struct capture_target target,
			    uintptr_t word)
{
	switch (target.kind) {
	case TARGET_STRUCT:
		return (uint16_t)peek(slot, to, word, target.size);
	case TARGET_STD_STRING:
		return read_std_string(slot, to, word, target.size);
	default:
		return read_string(slot, to, word, target.size);
	}
}

static void put_target(struct message *message, struct capture_target target, uintptr_t word)
{
	put(message, &target, sizeof(target));
	uint16_t length = read_target(
		message->slot, message->bytes + message->size + sizeof(length), target, word);

	put(message, &length, sizeof(length));
	message->size += length == CAPTURE_UNREADABLE ? 0 : length;
}

/* Most pointers are to the heap or a stack, and get no target. */
static bool put_symbol(struct message *message, struct capture_target target, uintptr_t address)
{
	if (!modules_may_hold(address))
		return false;
	struct place place = modules_place(address);

	if (place.module == NO_MODULE || place.is_thunk)
		return false;
	put(message, &target, sizeof(target));
	put(message, &(uint16_t){ TARGET_SYMBOL_SIZE }, sizeof(uint16_t));
	put(message, &place.module, sizeof(place.module));
	put_number(message, place.address);
	return true;
}

static void put_outputs(struct message *message, const struct capture_spec *what)
{
	for (size_t i = 0; i < what->output_count; i++) {
		const struct kept_output *output = &what->outputs[i];

		put(message, &output->id, sizeof(output->id));
		put(message, &output->word, sizeof(output->word));
		put_target(message, output->target, output->word);
	}
	put(message, &(uint32_t){ 0 }, sizeof(uint32_t));
}

/* Its first `register_count` words are in `registers`, and the others follow the slot. */
struct call {
	uintptr_t slot;
	const struct captured_registers *registers;
	size_t register_count;
};

/* What most calls lack: counters, and what their words point at. Gives the message's size. */
__attribute__((noinline)) static size_t put_extras(struct message *message,
						   const struct capture_spec *what)
{
	struct capture_request *request = (struct capture_request *)message->bytes;
	const uintptr_t *words = (uintptr_t *)(request + 1);

	if (request->flags & CAPTURE_STATM)
		put_statm(message);
	if (request->flags & CAPTURE_PAGE_FAULTS)
		put_page_faults(message);
	for (size_t i = 0; i < what->request.target_count; i++) {
		struct capture_target target = what->targets[i];
		uintptr_t word = words[target.word];

		if (target.is_output) {
			output_keep(message->slot,
				    (struct kept_output){ what->request.id, target, word });
			request->target_count--;
		} else if (target.kind != TARGET_SYMBOL) {
			put_target(message, target, word);
		} else if (!put_symbol(message, target, word)) {
			request->target_count--;
		}
	}
	if (what->outputs)
		put_outputs(message, what);
	return message->size;
}

__attribute__((always_inline)) static inline size_t
write_message(void *room, const struct capture_spec *what, struct call call)
{
	const struct capture_request *request = &what->request;
	struct message message = { room, 0, call.slot };
	size_t word_bytes = request->word_count * sizeof(uintptr_t);
	size_t known = MIN(word_bytes, call.register_count * sizeof(uintptr_t));

	put(&message, request, sizeof(*request));
	uint8_t *words = message.bytes + message.size;

	/* More than is wanted, which costs less than a mispredicted end. */
	__builtin_memcpy(words, call.registers->words, REGISTER_BYTES);
	if (UNLIKELY(known < word_bytes)) {
		known += peek(call.slot, words + known, call.slot + sizeof(uintptr_t),
			      word_bytes - known);
		memset(words + known, 0, word_bytes - known);
	}
	message.size += word_bytes;
	if (request->float_bytes)
		put(&message, call.registers->floats, request->float_bytes);
	if (request->target_count ||
	    (request->flags & (CAPTURE_STATM | CAPTURE_PAGE_FAULTS | CAPTURE_OUTPUTS)))
		return put_extras(&message, what);
	return message.size;
}

/* An emulator's peek(), a native stack and statm's descriptor each need signals blocked. */
static bool is_simple(const struct capture_spec *what)
{
	return thread_has_ring() && !session->is_emulated &&
	       !(what->request.flags & (CAPTURE_NATIVE_STACK | CAPTURE_STATM)) &&
	       what->largest_size <= SMALL_MESSAGE_SIZE;
}

__attribute__((noinline)) static void send_simple(enum ring_message kind,
						  const struct capture_spec *what, uintptr_t slot,
						  const struct captured_registers *registers,
						  size_t register_count)
{
	struct ring_cell cells[1 + SMALL_MESSAGE_SIZE / RING_CELL_SIZE];
	size_t size =
		write_message(cells + 1, what, (struct call){ slot, registers, register_count });

	/* Values take the time of their event. Only counters make a note of their own. */
	thread_send_cells(what->request.flags & CAPTURE_PAGE_FAULTS ? clock_read() : 0, kind, slot,
			  cells, size);
}

/* After thread_begin(). It writes straight into the ring, since a thread's stack may be small. */
static void send_any(enum ring_message kind, const struct capture_spec *what, struct call call)
{
	void *room = thread_reserve(what->largest_size);

	if (room)
		thread_commit(kind, call.slot, write_message(room, what, call));
}

static void arrange_for_exit(uintptr_t slot, uintptr_t return_address,
			     const struct capture_request *request, uintptr_t result_address)
{
	if (!(request->flags & (CAPTURE_STATM | CAPTURE_PAGE_FAULTS | CAPTURE_RESULT)))
		return;
	struct wanted_result wanted = { (uint16_t)(request->flags & ~CAPTURE_NATIVE_STACK),
					(uint16_t)request->result_size };
	bool is_tail_call = wanted_result_add(slot, return_address, wanted);

	if (request->flags & CAPTURE_RESULT_ADDRESS) {
		/* A tail call may make just a part of its caller's result. Then neither is read. */
		uintptr_t callers = is_tail_call ? result_address_take(slot) : 0;

		result_address_keep(slot,
				    callers && callers != result_address ? 0 : result_address);
	}
}

__attribute__((noinline)) static void capture_any_entry(uintptr_t site, uintptr_t *slot,
							struct captured_registers *registers,
							uintptr_t return_address)
{
	struct capture_target targets[CAPTURE_TARGET_LIMIT];
	signal_mask mask;

	if (!thread_begin(&mask))
		return;
	struct capture_spec spec = capture_spec_learn(site, targets);

	if (spec.request.id) {
		uint32_t native_stack = spec.request.flags & CAPTURE_NATIVE_STACK ?
						native_stack_of_call(spec.address, slot) :
						0;

		arrange_for_exit((uintptr_t)slot, return_address, &spec.request,
				 registers->result_address);
		spec.request.native_stack = native_stack;
		send_any(RING_ARGUMENTS, &spec,
			 (struct call){ (uintptr_t)slot, registers, MACHINE_ARGUMENT_REGISTERS });
	}
	thread_end(&mask);
}

void capture_entry(uintptr_t site, uintptr_t *slot, struct captured_registers *registers,
		   uintptr_t return_address)
{
	const struct capture_spec *known = capture_spec_recall(site);

	if (known && !known->request.id)
		return;
	if (!known || !is_simple(known)) {
		capture_any_entry(site, slot, registers, return_address);
		return;
	}
	arrange_for_exit((uintptr_t)slot, return_address, &known->request,
			 registers->result_address);
	send_simple(RING_ARGUMENTS, known, (uintptr_t)slot, registers, MACHINE_ARGUMENT_REGISTERS);
}

/* The calls of a chain of tail calls may each have their own view of the one result. */
static uint16_t list_result_targets(uint16_t flags, uint16_t struct_size,
				    struct capture_target *targets)
{
	uint16_t in_memory = flags & CAPTURE_RESULT_ADDRESS ? RESULT_ADDRESS_WORD : 0, count = 0;

	if (flags & CAPTURE_RESULT_STRING)
		targets[count++] =
			(struct capture_target){ 0, false, TARGET_STRING, CAPTURE_STRING_SIZE };
	if (flags & CAPTURE_RESULT_SYMBOL)
		targets[count++] =
			(struct capture_target){ 0, false, TARGET_SYMBOL, TARGET_SYMBOL_SIZE };
	if (flags & CAPTURE_RESULT_STD_STRING)
		targets[count++] = (struct capture_target){ in_memory, false, TARGET_STD_STRING,
							    CAPTURE_STRING_SIZE };
	if (struct_size)
		targets[count++] =
			(struct capture_target){ in_memory, false, TARGET_STRUCT, struct_size };
	return count;
}

__attribute__((noinline)) static void send_result(struct wanted_result wanted, uintptr_t slot,
						  struct captured_registers *registers)
{
	uint16_t flags = wanted.flags;
	struct capture_target targets[TARGET_KINDS];
	struct kept_output outputs[KEPT_OUTPUT_LIMIT];
	signal_mask mask;
	struct capture_spec spec = {
		.request = { .flags = flags,
			     .word_count = RESULT_ADDRESS_WORD + !!(flags & CAPTURE_RESULT_ADDRESS),
			     .word_size = sizeof(uintptr_t),
			     .float_bytes = flags & CAPTURE_RESULT_FLOATS ? RESULT_FLOAT_BYTES : 0,
			     .target_count = list_result_targets(flags, wanted.size, targets) },
		.targets = targets,
	};

	if (flags & CAPTURE_OUTPUTS) {
		spec.outputs = outputs;
		spec.output_count = outputs_take(slot, outputs);
	}
	spec.largest_size = capture_spec_largest_size(&spec);
	if (flags & CAPTURE_RESULT_ADDRESS)
		registers->words[RESULT_ADDRESS_WORD] = result_address_take(slot);
	if (is_simple(&spec)) {
		send_simple(RING_RESULT, &spec, slot, registers, spec.request.word_count);
	} else if (thread_begin(&mask)) {
		send_any(RING_RESULT, &spec,
			 (struct call){ slot, registers, spec.request.word_count });
		thread_end(&mask);
	}
}

void capture_exit(uintptr_t return_address, uintptr_t slot, struct captured_registers *registers)
{
	struct wanted_result wanted = wanted_result_take(slot, return_address);

	if (wanted.flags)
		send_result(wanted, slot, registers);
}
