#include "libmcount/values/targets.h"

#include "libmcount/patching/modules.h"
#include "libmcount/values/kept_words.h"

#define LENGTH_SIZE sizeof(uint32_t)

size_t targets_largest_size(const struct capture_target *targets, size_t count)
{
	size_t fixed = 0, text = 0;

	for (size_t i = 0; i < count; i++) {
		bool is_string = target_is_string(targets[i]);

		fixed += LENGTH_SIZE + (is_string ? CAPTURE_STRING_SIZE :
						    MAX(targets[i].size, TARGET_SYMBOL_SIZE));
		text += is_string ? targets[i].size : 0;
	}
	return fixed + MIN(text, CAPTURE_TEXT_BYTES);
}

static inline bool word_in(struct bytes bytes, size_t offset, uintptr_t *word)
{
	if (offset >= bytes.size || bytes.size - offset < sizeof(*word))
		return false;
	__builtin_memcpy(word, bytes.start + offset, sizeof(*word));
	return true;
}

static uint32_t key_of(uint16_t exit_id, size_t position)
{
	return exit_id * CAPTURE_TARGET_LIMIT + (uint32_t)position;
}

void targets_keep_words(uintptr_t slot, const struct capture_spec *spec, struct bytes words)
{
	const struct capture_target *targets = spec->targets + spec->request.target_count;
	uintptr_t word;

	for (size_t i = 0; i < spec->exit_target_count; i++) {
		if (targets[i].kind == TARGET_KEPT && word_in(words, targets[i].pointer_at, &word))
			word_keep(slot, key_of(spec->exit_id, i), word);
	}
}

void targets_drop_words(uintptr_t slot, const struct capture_spec *spec)
{
	const struct capture_target *targets = spec->targets + spec->request.target_count;
	uintptr_t word;

	for (size_t i = 0; i < spec->exit_target_count; i++) {
		if (targets[i].kind == TARGET_KEPT)
			word_take(slot, key_of(spec->exit_id, i), &word);
	}
}

/* These write to `to`, and give the target's length. */
static uint32_t read_string(struct message *message, uint8_t *to, uintptr_t address, size_t size)
{
	size_t readable = peek_text(&message->peeker, to, address, size);

	if (!readable)
		return TARGET_UNREADABLE;
	if (!to[readable - 1])
		return (uint32_t)readable - 1;
	return (uint32_t)readable | (readable == size ? TARGET_IS_CUT : 0);
}

static uint32_t read_counted(struct message *message, uint8_t *to, uintptr_t address, size_t size,
			     uintptr_t length)
{
	size_t readable = peek(&message->peeker, to, address, MIN(length, size));

	if (length && !readable)
		return TARGET_UNREADABLE;
	return (uint32_t)readable | (readable == size || readable < length ? TARGET_IS_CUT : 0);
}

static uint32_t read_any_string(struct message *message, uint8_t *to, struct capture_target target,
				struct bytes parent, uintptr_t address)
{
	size_t allowed = CAPTURE_TEXT_BYTES - MIN(message->text_bytes, CAPTURE_TEXT_BYTES);
	size_t wanted = MIN((size_t)target.size, MAX(allowed, CAPTURE_STRING_SIZE));
	size_t size = MIN(wanted, (size_t)(message->end - to));
	uintptr_t count, capacity;
	uint32_t length;

	if (target.kind == TARGET_STRING)
		length = read_string(message, to, address, size);
	else if (target.kind == TARGET_LONG_LIBCXX &&
		 word_in(parent, target.length_at - sizeof(capacity), &capacity) && !(capacity & 1))
		return 0;
	else if (word_in(parent, target.length_at, &count))
		length = read_counted(message, to, address, size, count);
	else
		return TARGET_UNREADABLE;
	if (length != TARGET_UNREADABLE) {
		message->text_bytes += length & ~TARGET_IS_CUT;
		message->lacks_room |= (length & TARGET_IS_CUT) && size < wanted;
	}
	return length;
}

/* Most pointers are to the heap or a stack. */
static uint32_t read_symbol(uint8_t *to, uintptr_t address)
{
	if (!modules_may_hold(address))
		return 0;
	struct place place = modules_place(address);

	if (place.module == NO_MODULE || place.is_thunk)
		return 0;
	__builtin_memcpy(to, &place.module, sizeof(place.module));
	__builtin_memcpy(to + sizeof(place.module), &(uint64_t){ place.address }, sizeof(uint64_t));
	return TARGET_SYMBOL_SIZE;
}

static uint32_t read_kept(uint8_t *to, uintptr_t slot, uint32_t key)
{
	uintptr_t word;

	if (!word_find(slot, key, &word))
		return TARGET_UNREADABLE;
	__builtin_memcpy(to, &word, sizeof(word));
	return sizeof(word);
}

static inline uint32_t read_target(struct message *message, uint8_t *to,
				   struct capture_target target, struct bytes parent)
{
	uintptr_t pointer;

	if (!word_in(parent, target.pointer_at, &pointer))
		return TARGET_UNREADABLE;
	if (target.kind == TARGET_SYMBOL)
		return read_symbol(to, pointer);
	/* A field of no object may lie past the page that is never mapped. */
	uintptr_t address = pointer ? pointer + target.offset : 0;

	if (target.kind != TARGET_BYTES)
		return read_any_string(message, to, target, parent, address);
	return (uint32_t)peek(&message->peeker, to, address, target.size) ?: TARGET_UNREADABLE;
}

void targets_put(struct message *message, const struct capture_target *targets, size_t count,
		 struct bytes words, uint16_t exit_id)
{
	struct bytes parents[CAPTURE_LEVEL_LIMIT + 1];
	size_t known_levels = 1;

	parents[0] = words;
	for (size_t i = 0; i < count; i++) {
		struct capture_target target = targets[i];
		size_t least = target_is_string(target) ? 1 : MAX(target.size, TARGET_SYMBOL_SIZE);
		uint8_t *to = message->at + LENGTH_SIZE;

		if (LENGTH_SIZE + least > (size_t)(message->end - message->at) ||
		    target.level >= MIN(known_levels, CAPTURE_LEVEL_LIMIT)) {
			message->lacks_room = true;
			return;
		}
		uint32_t length = target.kind == TARGET_KEPT ?
					  read_kept(to, message->peeker.slot, key_of(exit_id, i)) :
					  read_target(message, to, target, parents[target.level]);
		size_t size = length == TARGET_UNREADABLE ? 0 : length & ~TARGET_IS_CUT;

		message_put(message, &length, LENGTH_SIZE);
		message->at += size;
		parents[target.level + 1] = (struct bytes){ to, size };
		known_levels = target.level + 2;
	}
}
