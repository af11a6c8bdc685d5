/*
 * Calls as text, such as "main{top{leaf slow=3000}}". Every event takes 1 ns, and `=N` makes a
 * call wait N ns more. `name(N)` has N as arg1. A name with a + in front is an inherited frame.
 */
#pragma once

#include "utils/trace/catalog.h"
#include "utils/trace/event_buffer.h"

/*
 * Adds the functions to a catalog as they are met, in a module "/bin/prog" and a source "src/f.c".
 * "usleep" is a library call, and "leaf" the one function of 30 bytes or more. "@wait=N" is time
 * off the CPU, "@out" only its start, and "@gap" a gap. Frames that the text does not close stay
 * open.
 */
void call_text_parse(const char *text, uint64_t start, struct catalog *catalog,
		     struct event_buffer *events);

/*
 * A sink that writes what it gets in the same way, without times. A placeholder is "?", and a frame
 * cut off by a switch or left open ends in "!". It checks nesting and the order of times.
 */
struct call_text {
	struct event_sink sink;
	const struct catalog *catalog;
	VEC(char) text; /* terminated */
	u32_vec stack;
	uint64_t time;
	bool is_finished;
};

void call_text_start(struct call_text *calls, const struct catalog *catalog);
void call_text_free(struct call_text *calls);
