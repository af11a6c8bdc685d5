#include "libmcount/values/capture.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "libmcount/clock.h"
#include "libmcount/dormancy.h"
#include "libmcount/lookup.h"
#include "libmcount/recorder.h"
#include "libmcount/signals/native_stack.h"
#include "libmcount/signals/signal_masks.h"
#include "libmcount/surroundings.h"
#include "libmcount/thread.h"
#include "libmcount/values/capture_specs.h"
#include "libmcount/values/kept_words.h"
#include "libmcount/values/targets.h"
#include "libmcount/values/wanted_results.h"

_Static_assert(offsetof(struct captured_registers, words) == CAPTURED_WORDS &&
		       offsetof(struct captured_registers, result_address) ==
			       CAPTURED_RESULT_ADDRESS &&
		       sizeof(struct captured_registers) <= CAPTURED_SIZE,
	       "capture.h is out of date");

_Static_assert(offsetof(struct capture_request, target_count) == sizeof(uint64_t) &&
		       sizeof(struct capture_request) == RING_CELL_SIZE,
	       "send_result() is out of date");

#define IN_WORD(field, value) ((uint64_t)(value) << offsetof(struct capture_request, field) % 8 * 8)
#define RESULT_FLOAT_BYTES 64
#define REGISTER_BYTES (MACHINE_ARGUMENT_REGISTERS * sizeof(uintptr_t))
#define COUNTER_BYTES (COUNTER_COUNT * sizeof(uint64_t))
#define RESULT_ADDRESS_KEY 0
#define PROBE_REGISTERS 32 /* on any port */
/* A message is first tried on the stack, in this much room, which saves blocking signals. */
#define SMALL_MESSAGE_SIZE 1008

/* From the thread pointer, since errno is in static thread-local storage; 0 if it is not known. */
static ptrdiff_t errno_offset;

void capture_find_errno(void)
{
	errno_offset = (char *)&errno - (char *)__builtin_thread_pointer();
}

void capture_start(void)
{
	if (!session->captures_values)
		return;
	if (!is_static_program())
		capture_find_errno();
	else
		errno_offset = static_program.errno_offset;
	if (lookup_has_glibc())
		signal_masks_follow();
}

static void put_number(struct message *message, uint64_t number)
{
	message_put(message, &number, sizeof(number));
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

/* An entry or an exit. Its first `register_count` words are in `registers`; more follow the slot.
 */
struct event {
	const struct capture_request *request;
	const struct capture_spec *entry; /* one of these two is NULL */
	const struct wanted_result *exit;
	uintptr_t slot;
	const struct captured_registers *registers;
	size_t register_count;
};

static const struct capture_target *exit_targets(const struct capture_spec *spec)
{
	return spec->targets + spec->request.target_count;
}

static void put_exit_parts(struct message *message, const struct wanted_result *wanted,
			   struct bytes words)
{
	for (size_t i = 0; i < wanted->exit_count; i++) {
		const struct capture_spec *spec = capture_spec_of_exit(wanted->exit_ids[i]);
		uint8_t *head = message->at;

		if ((size_t)(message->end - head) < sizeof(struct exit_part)) {
			message->lacks_room = true;
			return;
		}
		message->at += sizeof(struct exit_part);
		targets_put(message, exit_targets(spec), spec->exit_target_count, words,
			    spec->exit_id);
		struct exit_part part = { spec->exit_id,
					  (uint32_t)(message->at - head) - sizeof(part) };

		__builtin_memcpy(head, &part, sizeof(part));
	}
}

/* What most calls lack: counters, and what their words point at. */
__attribute__((noinline)) static void put_extras(struct message *message, const struct event *event,
						 struct bytes words)
{
	uint16_t flags = event->request->flags;

	if (flags & CAPTURE_STATM)
		put_statm(message);
	if (flags & CAPTURE_PAGE_FAULTS)
		put_page_faults(message);
	if (event->exit) {
		put_exit_parts(message, event->exit, words);
		return;
	}
	targets_put(message, event->entry->targets, event->request->target_count, words, 0);
	if (flags & CAPTURE_KEEPS_WORDS)
		targets_keep_words(event->slot, event->entry, words);
}

/* Of all but the targets. */
static size_t fixed_size(const struct capture_request *request)
{
	return sizeof(*request) + MAX(request->word_count * sizeof(uintptr_t), REGISTER_BYTES) +
	       request->float_bytes + COUNTER_BYTES;
}

__attribute__((always_inline)) static inline void write_message(struct message *message,
								const struct event *event)
{
	const struct capture_request *request = event->request;
	size_t word_bytes = request->word_count * sizeof(uintptr_t);
	size_t known = MIN(word_bytes, event->register_count * sizeof(uintptr_t));

	message_put(message, request, sizeof(*request));
	uint8_t *words = message->at;

	/* More than is wanted, which costs less than a mispredicted end. */
	__builtin_memcpy(words, event->registers->words, REGISTER_BYTES);
	if (UNLIKELY(known > REGISTER_BYTES))
		memcpy(words, event->registers->words, known);
	if (UNLIKELY(known < word_bytes)) {
		known += peek(&message->peeker, words + known, event->slot + sizeof(uintptr_t),
			      word_bytes - known);
		memset(words + known, 0, word_bytes - known);
	}
	message->at += word_bytes;
	if (request->float_bytes)
		message_put(message, event->registers->floats, request->float_bytes);
	if (request->target_count || (request->flags & (CAPTURE_COUNTERS | CAPTURE_KEEPS_WORDS)))
		put_extras(message, event, (struct bytes){ words, word_bytes });
}

/* An emulator's peek(), a native stack and statm's descriptor each need signals blocked. */
__attribute__((always_inline)) static inline bool try_to_send(const struct event *event)
{
	const struct capture_request *request = event->request;
	struct ring_cell cells[1 + SMALL_MESSAGE_SIZE / RING_CELL_SIZE];
	uint8_t *body = (uint8_t *)(cells + 1);
	struct message message = { .at = body,
				   .end = body + SMALL_MESSAGE_SIZE,
				   .peeker.slot = event->slot };

	if (!thread_has_ring() || session->is_emulated ||
	    (request->flags & (CAPTURE_NATIVE_STACK | CAPTURE_STATM)) ||
	    fixed_size(request) > SMALL_MESSAGE_SIZE)
		return false;
	write_message(&message, event);
	if (message.lacks_room)
		return false;
	/* Values take the time of their event. Only counters and probes make a note of their own.
	 */
	thread_send_cells(request->flags & (CAPTURE_PAGE_FAULTS | CAPTURE_PROBE) ? clock_read() : 0,
			  event->exit ? RING_RESULT : RING_ARGUMENTS, event->slot, cells,
			  (size_t)(message.at - body));
	return true;
}

static size_t largest_size(const struct event *event)
{
	size_t size = fixed_size(event->request);

	if (event->entry)
		size += targets_largest_size(event->entry->targets, event->request->target_count);
	for (size_t i = 0; event->exit && i < event->exit->exit_count; i++) {
		const struct capture_spec *spec = capture_spec_of_exit(event->exit->exit_ids[i]);

		size += sizeof(struct exit_part) +
			targets_largest_size(exit_targets(spec), spec->exit_target_count);
	}
	return MIN(size, CAPTURE_MESSAGE_LIMIT);
}

/* After thread_begin(). It writes straight into the ring, since a thread's stack may be small. */
__attribute__((noinline)) static void send_any(const struct event *event)
{
	size_t size = largest_size(event);
	uint8_t *room = thread_reserve(size);

	if (!room)
		return;
	struct message message = { .at = room,
				   .end = room + size,
				   .peeker = { event->slot, .blocks_signals = true } };

	write_message(&message, event);
	thread_commit(event->exit ? RING_RESULT : RING_ARGUMENTS, event->slot,
		      (size_t)(message.at - room));
}

static void arrange_for_exit(uintptr_t slot, uintptr_t return_address,
			     const struct capture_spec *spec, uintptr_t result_address)
{
	uint16_t flags = spec->request.flags & ~(CAPTURE_NATIVE_STACK | CAPTURE_WAKES);
	uintptr_t callers = 0;

	if (!flags)
		return;
	bool is_tail_call = wanted_result_add(slot, return_address, flags, spec->exit_id);

	if (!(flags & CAPTURE_RESULT_ADDRESS))
		return;
	/* A tail call may make just a part of its caller's result. Then neither is read. */
	if (is_tail_call && word_take(slot, RESULT_ADDRESS_KEY, &callers) && callers &&
	    callers != result_address)
		result_address = 0;
	word_keep(slot, RESULT_ADDRESS_KEY, result_address);
}

static inline struct event entry_of(const struct capture_spec *spec, uintptr_t *slot,
				    const struct captured_registers *registers)
{
	return (struct event){ .request = &spec->request,
			       .entry = spec,
			       .slot = (uintptr_t)slot,
			       .registers = registers,
			       .register_count = MACHINE_ARGUMENT_REGISTERS };
}

/* Gives its spec, or NULL in a process that is not traced. */
__attribute__((noinline)) static const struct capture_spec *
send_any_entry(uintptr_t site, uintptr_t *slot, const struct captured_registers *registers)
{
	signal_mask mask;

	if (!thread_begin(&mask))
		return NULL;
	struct site_capture found = capture_spec_learn(site);
	struct capture_request request = found.spec->request;
	struct event event = entry_of(found.spec, slot, registers);

	if (request.flags & CAPTURE_NATIVE_STACK)
		request.native_stack = native_stack_of_call(found.address, slot);
	event.request = &request;
	if (request.id)
		send_any(&event);
	thread_end(&mask);
	return found.spec;
}

__attribute__((noinline)) static bool try_to_send_entry(const struct capture_spec *spec,
							uintptr_t *slot,
							const struct captured_registers *registers)
{
	struct event event = entry_of(spec, slot, registers);

	return try_to_send(&event);
}

void capture_entry(uintptr_t site, uintptr_t *slot, struct captured_registers *registers,
		   uintptr_t return_address)
{
	const struct capture_spec *spec = capture_spec_recall(site);

	if (!spec || (spec->request.id && !try_to_send_entry(spec, slot, registers)))
		spec = send_any_entry(site, slot, registers);
	if (!spec)
		return;
	arrange_for_exit((uintptr_t)slot, return_address, spec, registers->result_address);
	if (UNLIKELY(spec->request.flags & CAPTURE_WAKES))
		dormancy_end_for_call();
}

/* Gives how many words the result then has. */
static uint16_t add_result_words(uint16_t flags, uintptr_t slot, uintptr_t *words)
{
	if (!(flags & CAPTURE_RESULT_ADDRESS) ||
	    !word_take(slot, RESULT_ADDRESS_KEY, &words[RESULT_ADDRESS_WORD]))
		words[RESULT_ADDRESS_WORD] = 0;
	words[RESULT_ERRNO_WORD] =
		errno_offset ? *(int *)((char *)__builtin_thread_pointer() + errno_offset) : 0;
	return RESULT_ERRNO_WORD + 1;
}

__attribute__((noinline)) static void send_result(const struct wanted_result *wanted,
						  uintptr_t slot,
						  struct captured_registers *registers)
{
	uint16_t flags = wanted->flags;
	uint64_t word_count = flags & (CAPTURE_RESULT_ADDRESS | CAPTURE_ERRNO) ?
				      add_result_words(flags, slot, registers->words) :
				      RESULT_ADDRESS_WORD;
	/* In whole words, since loading one that was just stored in pieces stalls. */
	const union {
		uint64_t words[2];
		struct capture_request request;
	} head = { { IN_WORD(flags, flags & ~CAPTURE_KEEPS_WORDS) | IN_WORD(word_count, word_count),
		     IN_WORD(target_count, wanted->exit_count) |
			     IN_WORD(float_bytes,
				     flags & CAPTURE_RESULT_FLOATS ? RESULT_FLOAT_BYTES : 0) |
			     IN_WORD(word_size, sizeof(uintptr_t)) } };
	const struct event event = { &head.request, NULL,      wanted,
				     slot,	    registers, (size_t)word_count };
	signal_mask mask;

#ifdef MACHINE_COMPLETES_RESULTS
	if (flags & CAPTURE_RESULT_FLOATS)
		machine_complete_result(registers->floats);
#endif
	if (!try_to_send(&event) && thread_begin(&mask)) {
		send_any(&event);
		thread_end(&mask);
	}
	for (size_t i = 0; (flags & CAPTURE_KEEPS_WORDS) && i < wanted->exit_count; i++)
		targets_drop_words(slot, capture_spec_of_exit(wanted->exit_ids[i]));
}

void capture_exit(uintptr_t return_address, uintptr_t slot, struct captured_registers *registers)
{
	struct wanted_result wanted;

	if (wanted_result_take(slot, return_address, &wanted))
		send_result(&wanted, slot, registers);
}

static uintptr_t value_of_register(uint8_t number, const uintptr_t *registers, uintptr_t site)
{
	if (number == OPERAND_SITE)
		return site;
	return number < PROBE_REGISTERS ? registers[number] : 0;
}

static struct event probe_event(struct site_capture found, const uintptr_t *registers,
				const struct peeker *peeker, struct captured_registers *values)
{
	const struct capture_spec *spec = found.spec;
	const struct probe_operand *operands = (const void *)exit_targets(spec);
	size_t count = MIN(spec->exit_target_count, PROBE_OPERAND_LIMIT);

	for (size_t i = 0; i < count; i++) {
		struct probe_operand operand = operands[i];
		uintptr_t sum = value_of_register(operand.base, registers, found.address) +
				value_of_register(operand.index, registers, 0) * operand.scale +
				(uintptr_t)((uint64_t)operand.displacement[1] << 32 |
					    operand.displacement[0]);

		values->words[i] = operand.is_in_memory ? 0 : sum;
		if (operand.is_in_memory)
			peek(peeker, &values->words[i], sum, MIN(operand.size, sizeof(sum)));
	}
	return (struct event){ &spec->request, spec, NULL, peeker->slot, values, count };
}

void capture_probe(uintptr_t site, const uintptr_t *registers)
{
	struct peeker peeker = { .slot = (uintptr_t)registers };
	struct site_capture found = capture_spec_find(site);
	struct captured_registers values;
	struct event event;
	signal_mask mask;

	if (dormancy_is_on())
		return;
	if (found.spec && !session->is_emulated) {
		event = probe_event(found, registers, &peeker, &values);
		if (!found.spec->request.id || try_to_send(&event))
			return;
	}
	if (!thread_begin(&mask))
		return;
	peeker.blocks_signals = true;
	event = probe_event(capture_spec_learn(site), registers, &peeker, &values);
	if (event.request->id)
		send_any(&event);
	thread_end(&mask);
}
