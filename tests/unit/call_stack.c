#include <criterion/criterion.h>
#include <ctype.h>

#include "tests/unit/ring_rig.h"

#define STACK_TOP 0x1000U /* low, so that slots wrap around */
#define SLOT(depth) (STACK_TOP - 0x400U * (depth))

static uint32_t code_of(char function, enum link_kind kind)
{
	uint32_t number =
		(uint32_t)function + (kind == LINK_HIJACKED ? 0 : STUB_COUNT + 128 * kind);

	return number * RING_CODE_UNIT;
}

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

static void define_links(cell_vec *cells)
{
	for (int function = 'a'; function <= 'z'; function++) {
		for (int kind = LINK_HIJACKED; kind < LINK_KIND_COUNT; kind++) {
			struct ring_link link = { .number = code_of((char)function, kind) /
							    RING_CODE_UNIT,
						  .kind = (uint16_t)kind,
						  .site = (uint64_t)function };

			put_message(cells, RING_LINK, 0, &link, sizeof(link));
		}
	}
}

/*
 * A word is an action, a function and a depth: + enters, - exits, > tail-calls, e enters with no
 * exit, J jumps, U unwinds, R releases, S switches, F makes a fiber's stack of ten levels, and
 * V and G start and end a vfork.
 */
static void put_script(cell_vec *cells, const char *script)
{
	while (*script) {
		char action = *script++, function = islower(*script) ? *script++ : 0, *end;
		uint32_t slot = SLOT((uint32_t)strtol(script, &end, 10)), size = SLOT(0) - SLOT(10);
		const uint32_t codes[128] = {
			['+'] = code_of(function, LINK_HIJACKED),
			['-'] = code_of(function, LINK_HIJACKED) + RING_EXIT,
			['>'] = code_of(function, LINK_TAIL),
			['e'] = code_of(function, LINK_ENTRY_ONLY),
			['J'] = RING_JUMPED,
			['U'] = RING_UNWOUND,
			['R'] = RING_RELEASED,
			['S'] = RING_SWITCHED,
			['V'] = RING_BORROWED,
			['G'] = RING_GIVEN_BACK,
		};

		if (action == 'F')
			put_message(cells, RING_STACK, slot - size, &size, sizeof(size));
		else
			put(cells, codes[(int)action], slot + (action == 'J' ? 8 : 0));
		script = end + (*end == ' ');
	}
}

static void expect_events(const cell_vec *cells, size_t step, const char *expected)
{
	struct ring_rig rig;

	ring_rig_start(&rig);
	struct stream *stream = stream_open(&rig.streams, &(struct ring_owner){ .tid = 1 });

	ring_rig_feed(stream, cells->items, cells->count, step);
	stream_close(stream, false);
	cr_expect(rig.is_well_formed);
	if (expected)
		cr_expect_str_eq(rig.text.items, expected);
	ring_rig_free(&rig);
}

static void expect_script(const char *script, const char *expected)
{
	AUTO_VEC cell_vec cells = { 0 };

	define_links(&cells);
	put_script(&cells, script);
	expect_events(&cells, 1, expected);
	expect_events(&cells, SIZE_MAX, expected);
}

Test(call_stack, tail_calls_end_with_one_return)
{
	expect_script("+m1 +a2 >b2 +c3 -c3 >d2 -a2 -m1", "m{a{b{c{}d{}}}}");
}

Test(call_stack, entry_at_a_used_slot_closes_what_was_there)
{
	expect_script("+m1 +a2 +b3 +c2 -c2 -m1", "m{a{b{))c{}}");
}

Test(call_stack, jump_closes_frames_even_if_the_next_call_is_deeper)
{
	expect_script("+m1 +a2 +b3 J2 +c9 -c9 -m1", "m{a{b{!!c{}}");
}

Test(call_stack, unwinder_closes_one_chain_at_a_time)
{
	expect_script("+m1 +a2 +b3 >c3 U0 +d3 -d3 U0 -m1", "m{a{b{c{!!d{}!}");
}

Test(call_stack, unseen_returns_are_estimated)
{
	expect_script("+m1 ea2 eb3 ec2 -m1", "m{a{b{~~c{~}");
	expect_script("+m1 +a2 R2 +b9 -b9 +c2 -c2 -m1", "m{a{b{}~c{}}");
}

Test(call_stack, fiber_on_an_unannounced_stack_resumes)
{
	expect_script("+m1 +r2 +f50 +y51 -r2 +r2 -y51 +w51 -w51 -f50 -r2 -m1",
		      "m{r{f{y{))}r{f(y(}w{}}}}");
}

Test(call_stack, announced_stack_above_keeps_the_frames_below)
{
	expect_script("F0 +m20 +a21 +h1 +t2 -t2 -h1 -a21 -m20", "m{a{h{t{}}}}");
}

Test(call_stack, fibers_that_switch_to_each_other_do_not_nest)
{
	expect_script("F20 F30 +m1 S0 +a21 S0 +b31 S0 +c22 -c22 -a21 -b31 -m1",
		      "m{a{)b{)a(c{}}b(}}");
}

Test(call_stack, second_return_is_ignored)
{
	expect_script("+m1 +s2 -s2 -s2 -m1", "m{s{}}");
}

Test(call_stack, vfork_child_inherits_and_leaves_the_parent_whole)
{
	expect_script("+m1 +a2 V0 -a2 +b2 G0 -a2 -m1", "m{a{m[a[}b{}}");
}

Test(call_stack, link_from_another_ring_is_waited_for)
{
	AUTO_VEC cell_vec definitions = { 0 }, calls = { 0 };
	struct ring_rig rig;

	define_links(&definitions);
	put_script(&calls, "+m1 -m1");
	ring_rig_start(&rig);
	struct stream *user = stream_open(&rig.streams, &(struct ring_owner){ .tid = 1 });
	struct stream *definer = stream_open(&rig.streams, &(struct ring_owner){ .tid = 2 });

	cr_expect_eq(stream_feed(user, calls.items, calls.count, SIZE_MAX, false), 0);
	ring_rig_feed(definer, definitions.items, definitions.count, SIZE_MAX);
	cr_expect_eq(stream_feed(user, calls.items, calls.count, SIZE_MAX, false), 2);
	stream_close(user, false);
	stream_close(definer, false);
	cr_expect_str_eq(rig.text.items, "m{}");
	ring_rig_free(&rig);
}

Test(call_stack, random_call_trees_come_back_exactly)
{
	for (unsigned seed = 0; seed < 50; seed++) {
		AUTO_VEC cell_vec cells = { 0 };
		AUTO_VEC VEC(char) expected = { 0 };
		AUTO_VEC u32_vec chains = { 0 };
		unsigned state = seed;

		define_links(&cells);
		for (int i = 0; i < 3000; i++) {
			char function = (char)('a' + rand_r(&state) % 26);
			int choice = chains.count ? rand_r(&state) % 9 : 0;

			if (choice < 4)
				VEC_PUSH(&chains, 0);
			if (choice <= 4) {
				put(&cells,
				    code_of(function, choice < 4 ? LINK_HIJACKED : LINK_TAIL),
				    SLOT(chains.count));
				VEC_LAST(&chains)++;
				VEC_APPEND(&expected, ((char[]){ function, '{' }), 2);
				continue;
			}
			put(&cells, choice == 5 ? RING_UNWOUND : RING_EXIT, SLOT(chains.count));
			for (uint32_t calls = VEC_POP(&chains); calls; calls--)
				VEC_PUSH(&expected, choice == 5 ? '!' : '}');
		}
		VEC_PUSH(&expected, '\0');
		expect_events(&cells, 1 + seed * 40, expected.items);
	}
}

Test(call_stack, any_cells_give_properly_nested_events)
{
	for (unsigned seed = 0; seed < 200; seed++) {
		AUTO_VEC cell_vec cells = { 0 };
		unsigned state = seed;

		define_links(&cells);
		for (int i = 0; i < 1000; i++) {
			uint32_t code =
				code_of((char)('a' + rand_r(&state) % 3), 1 + rand_r(&state) % 4);

			if (rand_r(&state) % 8)
				code += rand_r(&state) % 3;
			else
				code = rand_r(&state) % (2 * RING_CODE_UNIT);
			put(&cells, code, SLOT(rand_r(&state) % 12));
			VEC_LAST(&cells).time += rand_r(&state) % 4000;
		}
		expect_events(&cells, 1 + seed, NULL);
	}
}
