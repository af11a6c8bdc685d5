#include "utils/explain/text.h"

#include <inttypes.h>

#include "utils/base/text.h"

#define LINE_WIDTH 110
#define PARAGRAPH_ROOM 180
#define FRAMES_ALWAYS_KEPT 3
#define FEW_FRAMES 3
#define LINK " > "

struct number_text time_text(uint64_t ns)
{
	return ns ? duration_phrase(ns) : (struct number_text){ "no time" };
}

char *call_text(struct names *names, const char *name, struct payload arguments,
		struct payload result)
{
	byte_vec text = { 0 };
	VEC_APPEND_TEXT(&text, name);
	if (arguments.size || result.size) {
		VEC_PUSH(&text, '(');
		payload_format_values(arguments, names, &text);
		VEC_PUSH(&text, ')');
	}
	if (result.size) {
		VEC_APPEND_TEXT(&text, " = ");
		payload_format_values(result, names, &text);
	}
	VEC_PUSH(&text, '\0');
	return (char *)text.items;
}

char *thread_text(const struct catalog *catalog, uint32_t task, int32_t tid)
{
	AUTO_FREE char *name = text_for_terminal(
		task == NO_INDEX ? "not traced" : catalog->tasks.items[task].name);
	return format_string("thread %" PRId32 " (%s)", tid, name);
}

char *lock_text(const struct waits *waits, uint32_t index)
{
	const struct lock *lock = &waits->locks.items[index];
	return format_string("%s%s %s%s", lock->kind == LOCK_UNKNOWN ? "a " : "",
			     lock_kind_name(lock->kind), lock->name,
			     lock->kind == LOCK_THREAD ? " to end" : "");
}

static void add_frame(text_vec *frames, struct names *names, uint32_t function,
		      struct payload arguments)
{
	VEC_PUSH(frames, call_text(names, names_function(names, function), arguments,
				   (struct payload){ 0 }));
}

void frames_of_path(text_vec *frames, struct names *names, const struct paths *paths, uint32_t path,
		    const struct activity *activity)
{
	AUTO_VEC u32_vec steps = { 0 };
	paths_spell(paths, path, &steps);
	VEC_FOR_EACH (step, &steps)
		add_frame(frames, names, paths->all.items[*step].function,
			  activity_arguments(activity, *step));
}

void frames_of_stack(text_vec *frames, struct names *names, const activity_stack *stack)
{
	VEC_FOR_EACH (frame, stack)
		add_frame(frames, names, frame->function, payload_of(&frame->arguments));
}

static bool is_of_locks(const char *function)
{
	static const char *const prefixes[] = { "pthread_", "sem_",  "mtx_",
						"cnd_",	    "thrd_", "syscall" };
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (text_starts_with(function + strspn(function, "_"), prefixes[i]))
			return true;
	return false;
}

static bool is_call_of(const char *frame, const char *function)
{
	return text_starts_with(frame, function) && strchr("(", frame[strlen(function)]);
}

void frames_add_caller(text_vec *frames, const struct waits *waits, struct lock_site site)
{
	const char *caller = waits->callers.entries.items[site.caller].key;
	if (!*caller || (frames->count && is_call_of(VEC_LAST(frames), caller)))
		return;
	char *callee = frames->count && is_of_locks(VEC_LAST(frames)) ? VEC_POP(frames) : NULL;
	VEC_PUSH(frames, format_string("[%s]", caller));
	if (callee)
		VEC_PUSH(frames, callee);
}

static bool has_values(const char *frame)
{
	return text_ends_with(frame, ")");
}

/*
 * Keeps the outermost frame, those with values if they are few, and the innermost that fit. Values
 * may be all that says which request it was.
 */
static text_vec shortened(const text_vec *frames, size_t room)
{
	AUTO_FREE bool *is_kept = NEW_ARRAY(bool, frames->count + 1);
	size_t with_values = 0, taken = 0;
	VEC_FOR_EACH (frame, frames)
		with_values += has_values(*frame);
	for (size_t i = 0; i < frames->count; i++) {
		is_kept[i] = !i || i + FRAMES_ALWAYS_KEPT >= frames->count ||
			     (with_values <= FEW_FRAMES && has_values(frames->items[i]));
		taken += is_kept[i] ? strlen(frames->items[i]) + strlen(LINK) : 0;
	}
	for (size_t i = frames->count; i-- && taken <= room;) {
		taken += is_kept[i] ? 0 : strlen(frames->items[i]) + strlen(LINK);
		is_kept[i] |= taken <= room;
	}
	text_vec parts = { 0 };
	for (size_t i = 0, next; i < frames->count; i = next) {
		for (next = i + 1; !is_kept[i] && !is_kept[next];)
			next++;
		VEC_PUSH(&parts, next - i > 1 ? format_string("(%zu more)", next - i) :
						copy_string(frames->items[i]));
	}
	if (!parts.count)
		VEC_PUSH(&parts, copy_string("code that is not traced"));
	return parts;
}

char *frames_joined(const text_vec *frames, size_t room)
{
	AUTO_TEXTS text_vec parts = shortened(frames, room);
	char_vec text = { 0 };
	VEC_FOR_EACH (part, &parts) {
		VEC_APPEND(&text, LINK, part == parts.items ? 0 : strlen(LINK));
		VEC_APPEND_TEXT(&text, *part);
	}
	VEC_PUSH(&text, '\0');
	return text.items;
}

void frames_print(FILE *out, int indent, const char *lead, const text_vec *frames)
{
	AUTO_TEXTS text_vec parts = shortened(frames, PARAGRAPH_ROOM);
	int column = fprintf(out, "%*s%s %s", indent, "", lead, parts.items[0]);
	for (size_t i = 1; i < parts.count; i++) {
		if (column + strlen(LINK) + strlen(parts.items[i]) > LINE_WIDTH)
			column = fprintf(out, "\n%*s", indent + 3, "");
		column += fprintf(out, LINK "%s", parts.items[i]);
	}
	fputc('\n', out);
}
