#include <criterion/criterion.h>
#include <ctype.h>
#include <stdio.h>

#include "tests/unit/ring_rig.h"

#define STACK_TOP 0x1000U /* low, so that slots wrap around */
#define SLOT(depth) (STACK_TOP - 0x400U * (depth))
#define LIBRARY (FRAME_IS_LIBRARY_CALL | FRAME_MAKES_TAIL_CALLS)

static void put(cell_vec *cells, uint32_t code, uint32_t slot)
{
	VEC_PUSH(cells, { 10 * cells->count, code, slot });
}

static void put_message(cell_vec *cells, uint32_t type, uint32_t slot, const void *body,
			size_t size)
{
	size_t count = (size + RING_CELL_SIZE - 1) / RING_CELL_SIZE;

	put(cells, type + (uint32_t)count * RING_CODE_UNIT, slot);
	VEC_RESIZE(cells, cells->count + count);
	memcpy(cells->items + cells->count - count, body, size);
}

static void put_call(cell_vec *cells, uint32_t type, uint32_t slot, uint64_t site, uint64_t from)
{
	put_message(cells, type, slot, &(struct ring_call){ site, from }, sizeof(struct ring_call));
}

/*
 * A word is an action, a function, a depth and, after a slash, the function that holds the return
 * address, where _ is another module. With no slash, each depth has a call site of its own.
 *
 * Entries: + plain, T makes tail calls, E may end unseen, L a library call, P one that ends
 * promptly and unseen, U starts to unwind, C catches, < paired.
 * Others: - exits, W is a watched exit, D departs for the function, R returns by a jump, > is a
 * paired exit, J jumps, S switches, F makes a fiber's stack of ten levels, and V and G start and
 * end a vfork.
 */
static const char *put_word(cell_vec *cells, const char *script)
{
	static const uint8_t flags[128] = {
		['T'] = FRAME_MAKES_TAIL_CALLS,
		['E'] = FRAME_MAY_END_UNSEEN,
		['L'] = LIBRARY,
		['P'] = LIBRARY | FRAME_MAY_END_UNSEEN | FRAME_ENDS_PROMPTLY,
		['U'] = FRAME_IS_SILENT | FRAME_UNWINDS,
		['C'] = FRAME_IS_SILENT,
	};
	static const uint8_t types[128] = {
		['-'] = RING_EXIT,	   ['J'] = RING_JUMPED,	     ['S'] = RING_SWITCHED,
		['V'] = RING_BORROWED,	   ['G'] = RING_GIVEN_BACK,  ['W'] = RING_WATCHED_EXIT,
		['<'] = RING_PAIRED_ENTER, ['>'] = RING_PAIRED_EXIT,
	};
	int action = (unsigned char)*script++;
	char function = islower(*script) ? *script++ : 'z', *end;
	uint32_t depth = (uint32_t)strtol(script, &end, 10);
	uint32_t slot = SLOT(depth), size = SLOT(0) - SLOT(10);
	uint64_t from = *end != '/'   ? 1 + depth % 0x1000 :
			end[1] == '_' ? RIG_FOREIGN_CODE :
					rig_address_of(end[1]) + 1;

	if (action == 'F')
		put_message(cells, RING_STACK, slot - size, &size, sizeof(size));
	else if (action == 'D')
		put_call(cells, RING_DEPARTURE, slot, rig_address_of(function), from);
	else if (action == 'R')
		put_call(cells, RING_DEPARTURE, slot + 8, from, 0);
	else if (strchr("-JSVG", action))
		put(cells, types[action], slot + (action == 'J' && depth ? 8 : 0));
	else
		put_call(cells, types[action] ?: RING_ENTER, slot,
			 rig_site(function, flags[action]), from);
	end += *end == '/' ? 2 : 0;
	return end + (*end == ' ');
}

static void put_script(cell_vec *cells, const char *script)
{
	while (*script)
		script = put_word(cells, script);
}

/* Only whole messages are ever in a ring, but the last may be any of them. */
static void feed_singly(struct stream *stream, const cell_vec *cells)
{
	for (size_t at = 0, size; at < cells->count; at += size) {
		size = MIN(cells_of(cells->items[at]), cells->count - at);
		ring_rig_feed(stream, cells->items + at, size, size);
	}
}

/* A `step` of 0 hides from the recorder what comes next. */
static void expect_events(const cell_vec *cells, size_t step, const char *expected)
{
	const struct ring_owner owner = { .tid = 1 };
	struct ring_rig rig;

	ring_rig_start(&rig);
	ring_rig_learn(&rig, &owner, cells->items, cells->count);
	struct stream *stream = stream_open(&rig.streams, &owner);

	if (step)
		ring_rig_feed(stream, cells->items, cells->count, step);
	else
		feed_singly(stream, cells);
	stream_close(stream, false);
	cr_expect(rig.is_well_formed);
	if (expected)
		cr_expect_str_eq(rig.text.items, expected, "%s, not %s", rig.text.items, expected);
	ring_rig_free(&rig);
}

static void expect_script(const char *script, const char *expected)
{
	AUTO_VEC cell_vec cells = { 0 };

	put_script(&cells, script);
	expect_events(&cells, 0, expected);
	expect_events(&cells, SIZE_MAX, expected);
}

Test(call_stack, tail_calls_end_with_one_return)
{
	expect_script("+m1 Ta2 Tb2 +c3 -3 +d2 -2 -1", "m{a{b{c{}d{}}}}");
	expect_script("+m1 Ta2 +b2 -2 Ta2 +b2 -2 -1", "m{a{b{}}a{b{}}}");
}

Test(call_stack, tail_call_has_its_callers_return_address)
{
	expect_script("+m1 Ta2/m +b2/x -2 -1", "m{a{)b{}}");
}

Test(call_stack, loop_of_tail_calls_has_a_bounded_depth)
{
	AUTO_VEC cell_vec cells = { 0 };
	const struct ring_owner owner = { .tid = 1 };
	struct ring_rig rig;
	size_t depth = 0, deepest = 0, calls = 0;

	for (int i = 0; i < 5000; i++)
		put_script(&cells, "Ta1 Tb1");
	put_script(&cells, "-1");
	ring_rig_start(&rig);
	ring_rig_learn(&rig, &owner, cells.items, cells.count);
	struct stream *stream = stream_open(&rig.streams, &owner);

	ring_rig_feed(stream, cells.items, cells.count, SIZE_MAX);
	stream_close(stream, false);
	VEC_FOR_EACH (mark, &rig.text) {
		calls += *mark == '{';
		depth += (*mark == '{') - (*mark == '}');
		deepest = MAX(deepest, depth);
	}
	cr_expect(rig.is_well_formed && calls == 10000 && !depth && deepest < 2000);
	ring_rig_free(&rig);
}

Test(call_stack, departure_for_a_hooked_function_is_a_tail_call)
{
	expect_script("+m1 Ta2 Db2 +b2 -2 -1", "m{a{b{}}}");
}

Test(call_stack, departure_ends_exactly_at_a_watched_exit)
{
	expect_script("+m1 Ta2 Dx2 W2 +b2 -2 -1", "m{a{}b{}}");
}

Test(call_stack, departure_with_no_exit_is_estimated)
{
	expect_script("+m1 Ta2 Dx2 -1", "m{a{~}");
	/* The same place calls again, through a pointer. */
	expect_script("+m1 Ta2 Dx2 +b2 -2 -1", "m{a{~b{}}");
}

Test(call_stack, departure_may_stay_in_its_function)
{
	expect_script("+m1 Ta2 Da2 +b3/a -3 -2 -1", "m{a{b{}}}");
}

Test(call_stack, library_call_ends_at_a_watched_exit)
{
	expect_script("+m1 Lq2 +c5/_ -5 W2 -1", "m{q{c{}}}");
}

Test(call_stack, watched_exits_of_no_traced_call_are_ignored)
{
	expect_script("W3 +m1 Lq2/m W3/_ W2/_ +c5/_ -5 W2/m W2/m -1", "m{q{c{}}}");
}

Test(call_stack, library_call_into_a_hooked_function_is_one_call)
{
	expect_script("+m1 La2 +a2 +b3 -3 -2 -1", "m{a{b{}}}");
}

Test(call_stack, entry_at_a_used_slot_closes_what_was_there)
{
	expect_script("+m1 +a2 +b3 +c2 -2 -1", "m{a{b{))c{}}");
}

Test(call_stack, jump_closes_frames_even_if_the_next_call_is_deeper)
{
	expect_script("+m1 +a2 +b3 J2 +c9 -9 -1", "m{a{b{!!c{}}");
}

Test(call_stack, exception_closes_frames_as_the_stack_rises)
{
	/* d is a destructor that a's landing pad calls. */
	expect_script("+m1 +a2 Tb3 +c3 U4 +d3/a -3 U3 C2 +e9 -9 -1", "m{a{b{c{!!d{}!e{}}");
}

Test(call_stack, exception_that_unhooked_code_catches_ends_at_the_next_exit)
{
	expect_script("+m1 +a2 +b5 U6 -2 -1", "m{a{b{!}}");
}

Test(call_stack, thread_that_ends_by_unwinding_leaves_nothing_open)
{
	expect_script("+m1 +a2 U3", "m{a{!!");
}

Test(call_stack, unseen_returns_are_estimated)
{
	expect_script("+m1 Ea2/m Eb3/a Ec2/m -1", "m{a{b{~~c{~}");
}

/* The caller's stack has grown meanwhile, or the next call comes by way of unhooked code. */
Test(call_stack, estimated_exit_invents_no_nesting)
{
	expect_script("+m1 Ea2/m +b9/m -9 -1", "m{a{~b{}}");
	expect_script("+m1 Ea2/m +b9/x -9 -1", "m{a{~b{}}");
	expect_script("+m1 Pc2/m +b9/_ -9 -1", "m{c{~b{}}");
	expect_script("+m1 Ta2/m Pc2/m +b9/x -9 -1", "m{a{c{~~b{}}");
	expect_script("+m1 Pc2/m Pc2/m -1", "m{c{~c{~}");
}

Test(call_stack, estimated_exit_keeps_real_nesting)
{
	expect_script("+m1 Ea2/m +b3/a -3 +c9/_ -9 -1", "m{a{b{}c{}~}");
}

Test(call_stack, paired_hooks_nest_by_function)
{
	expect_script("<m1 <a2/m <b3/a >b3/a >a2/m >m1", "m{a{b{}}}");
	/* b is inlined into a. */
	expect_script("<m1 <a2/m <b2/m >b2/m >a2/m >m1", "m{a{b{}}}");
}

Test(call_stack, fiber_on_an_unannounced_stack_resumes)
{
	expect_script("+m1 +r2 +f50 +y51 -2 +r2 -51 +w51 -51 -50 -2 -1",
		      "m{r{f{y{))}r{f(y(}w{}}}}");
}

Test(call_stack, announced_stack_above_keeps_the_frames_below)
{
	expect_script("F0 +m20 +a21 +h1 +t2 -2 -1 -21 -20", "m{a{h{t{}}}}");
}

Test(call_stack, fibers_that_switch_to_each_other_do_not_nest)
{
	expect_script("F20 F30 +m1 S0 +a21 S0 +b31 S0 +c22 -22 -21 -31 -1", "m{a{)b{)a(c{}}b(}}");
}

Test(call_stack, second_return_is_ignored)
{
	expect_script("+m1 +s2 -2 -2 -1", "m{s{}}");
}

Test(call_stack, vfork_child_inherits_and_leaves_the_parent_whole)
{
	expect_script("+m1 +a2 V0 -2 +b2 G0 -2 -1", "m{a{m[a[}b{}}");
}

/* s switches by a return, and its first one starts a fiber. */
Test(call_stack, unannounced_fibers_do_not_nest_wherever_their_stacks_lie)
{
	const char *expected = "m{s{a{s{))b{s{))a(s(}c{}s{))}}";

	expect_script("+m1 +s2 -50 +a51 +s52 -90 +b91 +s92 -52 +c52 -52 +s52 -2 -1", expected);
	expect_script("+m200 +s201 -90 +a91 +s92 -50 +b51 +s52 -92 +c92 -92 +s92 -201 -200",
		      expected);
	/* Both are local arrays of m. */
	expect_script("+m1 +s201 -90 +a91 +s92 -50 +b51 +s52 -92 +c92 -92 +s92 -201 -1", expected);
}

Test(call_stack, jump_to_a_return_address_is_a_return)
{
	expect_script("+m1 Ts2 D50 +f51 Ts52 R2 Ts2 R52 +w52 -52 Ts52 R2 -1",
		      "m{s{f{s{))}s{f(s(}w{}s{))}}");
}

Test(call_stack, call_on_an_unannounced_stack_resumes_its_fiber)
{
	expect_script("+m1 +r2 +f90000 +g90001 -2 +r2 +w90002 -90002 -2 -1",
		      "m{r{f{g{))}r{f(g(w{}))}}");
}

Test(call_stack, new_fiber_on_a_used_stack_resumes_nothing)
{
	expect_script("+m1 +s2 -50 +a51 +s52 -2 +s2 -50 +b53 -53 +s53 -2 -1",
		      "m{s{a{s{))}s{b{}s{)}}");
}

Test(call_stack, fiber_is_handed_from_thread_to_thread_in_order)
{
	AUTO_VEC cell_vec cells = { 0 };
	const struct ring_owner owner = { .tid = 1 };
	struct ring_rig rig;

	put_script(&cells, "F20 S0 +f21 +y22 S0");
	size_t handover = cells.count;

	put_script(&cells, "S0 -22 -21");
	ring_rig_start(&rig);
	ring_rig_learn(&rig, &owner, cells.items, cells.count);
	struct stream *first = stream_open(&rig.streams, &owner);
	struct stream *second = stream_open(&rig.streams, &(struct ring_owner){ .tid = 2 });
	const struct ring_cell *rest = cells.items + handover + 1;

	cr_expect_eq(stream_feed(second, rest - 1, 3, SIZE_MAX, false), 1);
	cr_expect_eq(stream_awaited_turn(second), rest->time);
	ring_rig_feed(first, cells.items, handover, SIZE_MAX);
	stream_allow_turns(second, rest->time);
	cr_expect_eq(stream_feed(second, rest, 2, SIZE_MAX, false), 0);
	stream_allow_turns(second, rest->time + 1);
	cr_expect_eq(stream_feed(second, rest, 2, SIZE_MAX, false), 2);
	stream_close(first, false);
	stream_close(second, false);
	cr_expect_str_eq(rig.text.items, "f{y{))f(y(}}");
	ring_rig_free(&rig);
}

Test(call_stack, random_call_trees_come_back_exactly)
{
	for (unsigned seed = 0; seed < 50; seed++) {
		AUTO_VEC cell_vec cells = { 0 };
		AUTO_VEC VEC(char) expected = { 0 };
		AUTO_VEC u32_vec chains = { 0 };
		unsigned state = seed;

		for (int i = 0; i < 3000; i++) {
			char function = (char)('a' + rand_r(&state) % 26);
			int choice = chains.count ? rand_r(&state) % 11 : 0;

			if (choice < 4)
				VEC_PUSH(&chains, 0);
			uint32_t slot = SLOT(chains.count);
			uint64_t from = chains.count;

			if (choice == 5 || choice == 6)
				put_call(&cells, RING_DEPARTURE, slot, rig_address_of(function),
					 from);
			if (choice <= 5) {
				put_call(&cells, RING_ENTER, slot,
					 rig_site(function, FRAME_MAKES_TAIL_CALLS), from);
				VEC_LAST(&chains)++;
				VEC_APPEND(&expected, ((char[]){ function, '{' }), 2);
				continue;
			}
			if (choice == 6) {
				put_call(&cells, RING_WATCHED_EXIT, slot, 0, from);
			} else if (choice == 7) {
				put_call(&cells, RING_ENTER, slot - 64,
					 rig_site('u', FRAME_IS_SILENT | FRAME_UNWINDS), from);
				put_call(&cells, RING_ENTER, slot, rig_site('c', FRAME_IS_SILENT),
					 0);
			} else {
				put(&cells, RING_EXIT, slot);
			}
			for (uint32_t calls = VEC_POP(&chains); calls; calls--)
				VEC_PUSH(&expected, choice == 7 ? '!' : '}');
		}
		VEC_PUSH(&expected, '\0');
		expect_events(&cells, seed * 40, expected.items);
	}
}

Test(call_stack, any_cells_give_properly_nested_events)
{
	for (unsigned seed = 0; seed < 400; seed++) {
		AUTO_VEC cell_vec cells = { 0 };
		unsigned state = seed;

		for (int i = 0; i < 1000; i++) {
			static const char actions[] = "+++TTELPUC<>-----WWDRJSF";
			size_t first = cells.count;
			char word[16];

			snprintf(word, sizeof(word), "%c%c%d/%c",
				 actions[(size_t)rand_r(&state) % strlen(actions)],
				 'a' + rand_r(&state) % 3,
				 rand_r(&state) % 12 * (seed % 2 ? 1 : 300),
				 "abc_"[rand_r(&state) % 4]);
			put_word(&cells, word);
			if (rand_r(&state) % 16 == 0)
				cells.items[first].code = rand_r(&state) % (2 * RING_CODE_UNIT);
			cells.items[first].time += rand_r(&state) % 4000;
		}
		expect_events(&cells, seed, NULL);
	}
}
