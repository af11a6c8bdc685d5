#include "tests/unit/call_text.h"

#include <criterion/criterion.h>

#include "utils/trace/filter/filter.h"
#include "utils/trace/payload.h"

static uint32_t arc_named(struct catalog *catalog, const char *name)
{
	struct module module = { .path = "/bin/prog", .identity = "01" };
	bool is_library_call = !strcmp(name, "usleep");
	struct function function = { .module = catalog_add_module(catalog, &module),
				     .size = strcmp(name, "leaf") ? 16 : 70,
				     .name = name,
				     .file = "",
				     .library = is_library_call ? "libc.so.6" : NULL,
				     .source_file = is_library_call ? NULL : "src/f.c" };
	for (const char *letter = name; *letter; letter++)
		function.address = function.address * 131 + (uint8_t)*letter;
	struct arc arc = { catalog_add_function(catalog, &function), NO_INDEX, 0, false };
	return catalog_add_arc(catalog, &arc);
}

static void add_note(struct event_buffer *events, uint64_t time, enum note_kind kind)
{
	AUTO_VEC byte_vec note = { 0 };
	payload_put_note(&note, kind);
	event_buffer_add(events, (struct event){ .time = time, .kind = EVENT_NOTE },
			 (struct payload){ note.items, note.count });
}

static void add_exit(struct event_buffer *events, uint64_t time, uint32_t arc)
{
	event_buffer_add(events, (struct event){ .time = time, .arc = arc, .kind = EVENT_EXIT },
			 (struct payload){ 0 });
}

void call_text_parse(const char *text, uint64_t start, struct catalog *catalog,
		     struct event_buffer *events)
{
	AUTO_VEC u32_vec stack = { 0 };
	uint64_t time = start;
	for (char *at = (char *)text; *(at += strspn(at, " "));) {
		if (*at == '}') {
			add_exit(events, time++, VEC_POP(&stack));
			at++;
			continue;
		}
		bool is_inherited = *at == '+';
		at += is_inherited;
		AUTO_FREE char *name = copy_prefix(at, strcspn(at, " {}=("));
		AUTO_VEC byte_vec arguments = { 0 };
		at += strlen(name);
		if (*at == '(') {
			struct value value = { .size = 4, .argument = 1 };
			value.number = strtol(at + 1, &at, 10);
			payload_put_value(&arguments, &value);
			at++;
		}
		uint64_t wait = *at == '=' ? strtoull(at + 1, &at, 10) : 0;
		if (!strcmp(name, "@gap") || !strcmp(name, "@out")) {
			add_note(events, time++, name[1] == 'g' ? NOTE_GAP : NOTE_SCHED_OUT);
			continue;
		}
		if (!strcmp(name, "@wait")) {
			add_note(events, time++, NOTE_SCHED_OUT);
			time += wait;
			add_note(events, time++, NOTE_SCHED_IN);
			continue;
		}
		struct event entry = { .time = time++,
				       .arc = arc_named(catalog, name),
				       .kind = is_inherited ? EVENT_INHERIT : EVENT_ENTER };
		event_buffer_add(events, entry,
				 (struct payload){ arguments.items, arguments.count });
		time += wait;
		if (*at == '{')
			VEC_PUSH(&stack, entry.arc), at++;
		else
			add_exit(events, time++, entry.arc);
	}
}

static void append(struct call_text *calls, const char *text)
{
	VEC_APPEND(&calls->text, text, strlen(text) + 1);
	calls->text.count--;
}

static void start_word(struct call_text *calls, const char *word)
{
	if (calls->text.count && VEC_LAST(&calls->text) != '{')
		append(calls, " ");
	append(calls, word);
}

static void take_note(struct call_text *calls, struct payload note)
{
	enum note_kind kind = payload_take_note(&note);
	if (kind == NOTE_SCHED_IN)
		return;
	start_word(calls, kind == NOTE_GAP ? "@gap" : kind == NOTE_SCHED_OUT ? "@wait" : "@from");
	for (struct value caller; payload_take_value(&note, &caller);) {
		append(calls, "/");
		VEC_APPEND(&calls->text, caller.text, caller.text_length);
		append(calls, "");
	}
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct call_text *calls = CONTAINER_OF(sink, struct call_text, sink);
	const struct catalog *catalog = calls->catalog;
	for (size_t i = 0; i < batch->count; i++) {
		struct event event = batch->events[i];
		if (event.time < calls->time)
			cr_assert_fail("time runs backwards after %s", calls->text.items);
		calls->time = event.time;
		if (event_opens(event)) {
			start_word(calls, event.kind == EVENT_INHERIT ? "+" : "");
			uint32_t function = event.arc == HIDDEN_ARC ?
						    NO_INDEX :
						    catalog->arcs.items[event.arc].function;
			append(calls, function == NO_INDEX ?
					      "?" :
					      catalog->functions.items[function].name);
			append(calls, "{");
			VEC_PUSH(&calls->stack, event.arc);
		} else if (event_closes(event)) {
			if (!calls->stack.count || VEC_POP(&calls->stack) != event.arc)
				cr_assert_fail("frames do not nest after %s", calls->text.items);
			bool is_leaf = VEC_LAST(&calls->text) == '{';
			calls->text.count -= is_leaf;
			append(calls, is_leaf ? "" : "}");
			append(calls, event.kind == EVENT_EXIT ? "" : "!");
		} else {
			take_note(calls, event_payload(batch, event));
		}
	}
}

static void finish(struct event_sink *sink)
{
	CONTAINER_OF(sink, struct call_text, sink)->is_finished = true;
}

void call_text_start(struct call_text *calls, const struct catalog *catalog)
{
	*calls = (struct call_text){ .sink = { consume, finish }, .catalog = catalog };
	append(calls, "");
}

void call_text_free(struct call_text *calls)
{
	VEC_FREE(&calls->text);
	VEC_FREE(&calls->stack);
}
