/*
 * What an event can carry. The payload of an entry (its arguments) or an exit (its result) is a
 * series of values. That of a note is its kind and then a series of values. A value says how it is
 * to be shown, so readers need no debug information. Any bytes are safe to decode.
 */
#pragma once

#include "utils/base/bytes.h"
#include "utils/trace/event.h"

/* The numbers of both enums are part of the trace format: add to the end. */
enum value_type {
	VALUE_AUTO, /* decimal if small, else hex */
	VALUE_SIGNED,
	VALUE_UNSIGNED,
	VALUE_HEX,
	VALUE_OCTAL,
	VALUE_CHAR,
	VALUE_FLOAT, /* `number` is the bits of a float if `size` is 4, else of a double */
	VALUE_STRING, /* see value_string() */
	VALUE_STD_STRING,
	VALUE_BAD_STRING, /* `number` is a pointer that was null or unreadable */
	VALUE_POINTER, /* `text` is the symbol at `number`, if there is one */
	/* `text` names `number`, if anything does; a NUL and the type's name may follow. */
	VALUE_ENUM,
	/*
	 * `text` is the type's name; a NUL and its first bytes may follow. `number` is how many it
	 * has in all, and `size` is 0 for an empty one.
	 */
	VALUE_STRUCT,
	VALUE_DECLARED, /* as VALUE_AUTO, but `size` is that of its type and not of a spec */
	/* These two add to the value before them, and payload_take_value() takes them with it. */
	VALUE_FIELDS, /* of a struct, or of one that is pointed at: see struct fields */
	VALUE_ERRNO, /* of a call that failed: `number`, and its name as `text` */
	VALUE_DECLARED_UNSIGNED, /* is read as a VALUE_DECLARED with `is_unsigned` */
};

/*
 * In the `size` of a string. One with neither is whole if it is under VALUE_STRING_LIMIT bytes, and
 * is otherwise shown cut short of that.
 */
#define STRING_IS_WHOLE 0x40
#define STRING_IS_CUT 0x80
#define VALUE_STRING_LIMIT 98

/* A VALUE_FIELDS has `count` as its number, `has_more` as its size, and the rest as its text. */
struct fields {
	size_t count;
	bool has_more; /* than were recorded */
	struct payload names; /* each ends in a NUL; those of an array's elements are empty */
	struct payload values;
};

/* No recorded value has fields nested deeper. */
#define FIELD_DEPTH_LIMIT 4

struct value {
	enum value_type type;
	uint8_t size; /* of the number, in bytes; higher bits are ignored */
	uint8_t argument; /* the N of an integer argN, else 0 */
	uint64_t number;
	const char *text; /* not terminated */
	size_t text_length;
	/* Only when reading. */
	bool is_unsigned;
	struct fields fields;
	struct payload error_name; /* such as ENOENT, if this is the result of a call that failed */
};

/* Those of the scheduler end with the number of the processor, if it is known. */
enum note_kind {
	NOTE_GAP, /* events are missing here: how many, or 0 if unknown */
	NOTE_SCHED_OUT, /* the thread blocked */
	NOTE_SCHED_PREEMPTED,
	NOTE_SCHED_IN,
	NOTE_TASK_NAME, /* a string */
	NOTE_TASK_EXIT,
	NOTE_READ_STATM, /* size, rss and shared, in KiB */
	NOTE_DIFF_STATM, /* the changes in those */
	NOTE_READ_PAGE_FAULT, /* major and minor */
	NOTE_DIFF_PAGE_FAULT,
	NOTE_NATIVE_STACK, /* a VALUE_POINTER per frame, innermost first */
	NOTE_COMMENT, /* a string */
	NOTE_BACKTRACE, /* a string per traced caller, outermost first; its number is the function +
			   1 */
	NOTE_CALL_SITE, /* a string: where the call that was just entered came from */
	NOTE_TASK_NEW,
	NOTE_EXTERNAL, /* a string: see external.h */
	NOTE_PROBE, /* a USDT probe: the string "provider:name", and then its arguments */
	/*
	 * Follows a NOTE_SCHED_IN: the waker's tid (0 for an interrupt) and name, and how many
	 * nanoseconds earlier it woke the thread.
	 */
	NOTE_WOKEN,
	NOTE_LOCK, /* see lock_note.h */
	NOTE_KINDS,
	NOTE_UNKNOWN = 255, /* from a newer tracer */
};

static inline bool note_is_switch(enum note_kind kind)
{
	return kind == NOTE_SCHED_OUT || kind == NOTE_SCHED_PREEMPTED || kind == NOTE_SCHED_IN;
}

static inline bool note_is_about_thread(enum note_kind kind)
{
	return kind == NOTE_TASK_NAME || kind == NOTE_TASK_EXIT || kind == NOTE_TASK_NEW;
}

static inline bool note_is_from_scheduler(enum note_kind kind)
{
	return note_is_switch(kind) || note_is_about_thread(kind);
}

/* A trace keeps up to this many of the scheduler's notes from before a task's first event. */
#define EARLY_NOTE_LIMIT 1024

static inline bool note_has_counters(enum note_kind kind)
{
	return kind >= NOTE_READ_STATM && kind <= NOTE_DIFF_PAGE_FAULT;
}

/* The part of a VALUE_ENUM's text that names its number, or of a VALUE_STRUCT's its type. */
static inline size_t value_name_length(const struct value *value)
{
	return value->text_length ? strnlen(value->text, value->text_length) : 0;
}

/* Moves a cut before `text[length]` out of the middle of a UTF-8 character. */
static inline size_t cut_between_characters(const uint8_t *text, size_t length)
{
	for (int i = 0; i < 3 && length && (text[length] & 0xc0) == 0x80; i++)
		length--;
	return length;
}

/* Its number, of its size. */
uint64_t value_as_unsigned(const struct value *value);
int64_t value_as_signed(const struct value *value);
/* For a register of no known type. */
int64_t value_as_likely(const struct value *value);
double value_as_float(const struct value *value);

/* What is to be shown of a VALUE_STRING or VALUE_STD_STRING. It may hold any bytes. */
struct payload value_string(const struct value *value, bool *is_cut);

#define X87_SIZE 10
/* The bits of the nearest double, from x87's 10 bytes or IEEE's 16, on any machine. */
uint64_t long_double_as_number(const uint8_t *bytes, size_t size);

/* Building: these append to `bytes`. */
void payload_put_note(byte_vec *bytes, enum note_kind kind);
void payload_put_value(byte_vec *bytes, const struct value *value);
/* `value` but for its text. Either name may be NULL. */
void payload_put_enum(byte_vec *bytes, struct value value, const char *names, const char *type);
/* The text of `value` is the type's name. */
void payload_put_struct(byte_vec *bytes, struct value value, struct payload contents);
void payload_put_number(byte_vec *bytes, int64_t number);
void payload_put_string(byte_vec *bytes, const char *text);

#define VALUE_HEAD_ROOM (3 + 2 * ULEB_ROOM)

/* All but the text. Every type has the same fields, so a reader can step over one that it does not
 * know. */
static inline __attribute__((always_inline)) uint8_t *put_value_head(uint8_t *at,
								     struct value value)
{
	at[0] = (uint8_t)value.type;
	at[1] = value.size;
	at[2] = value.argument;
	return put_uleb(put_uleb(at + 3, value.number), value.text_length);
}

/* Empty if the event has none. */
static inline struct payload event_payload(const struct event_batch *batch, struct event event)
{
	return event.payload ? batch->payloads[event.payload - 1] : (struct payload){ 0 };
}

/* Reading: these take from the front of `rest`. */
enum note_kind payload_take_note(struct payload *rest);
bool payload_take_value(struct payload *rest, struct value *out);
bool payload_take_field(struct fields *rest, const char **name, struct value *out);

static inline enum note_kind note_kind_of(struct payload note)
{
	return payload_take_note(&note);
}

/* As uftrace names the event: "linux:sched-out", "read:proc/statm". */
const char *note_name(enum note_kind kind);
/* As uftrace numbers it, or 0. */
uint32_t note_number(enum note_kind kind);

/*
 * Showing: these append text as uftrace prints it, with no terminator and safe for a terminal.
 * Values look like `1, "x"`, and a note like `linux:task-name (comm="x")`. With no `names`, symbols
 * stay mangled.
 */
struct names;

#define BAD_POINTER_ROOM sizeof("<0xffffffffffffffff>")

/* What stands for the text at a null or unreadable address. It may lie in `room`. */
const char *bad_pointer_text(uint64_t address, char room[BAD_POINTER_ROOM]);
void value_format(const struct value *value, struct names *names, byte_vec *text);
void payload_format_values(struct payload values, struct names *names, byte_vec *text);
void payload_paint_values(struct payload values, struct names *names, byte_vec *text);
void payload_format_note(struct payload note, byte_vec *text);
/* Only the values of a note that has counters: `major=0 minor=12`. */
void payload_format_counters(struct payload note, byte_vec *text);
