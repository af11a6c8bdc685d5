#include <criterion/criterion.h>

#include "utils/base/by_address.h"
#include "utils/base/bytes.h"
#include "utils/base/map.h"
#include "utils/base/text.h"
#include "utils/base/units.h"

Test(base, map_agrees_with_an_array)
{
	AUTO_MAP struct map map = { 0 };
	uint64_t model[500] = { 0 };
	unsigned state = 1;

	for (uint64_t step = 1; step < 100000; step++) {
		unsigned key = (unsigned)rand_r(&state) % COUNT_OF(model);
		const uint64_t *found = map_find(&map, (uint64_t)key << 40);

		if ((found ? *found : 0) != model[key])
			cr_assert_fail("key %u differs", key);
		model[key] = rand_r(&state) % 2 ? step : 0;
		if (model[key])
			*map_at(&map, (uint64_t)key << 40) = step;
		else
			map_remove(&map, (uint64_t)key << 40);
	}
}

Test(base, leb128_round_trips_and_a_cut_one_fails)
{
	for (int shift = 0; shift < 64; shift++) {
		uint64_t value = (UINT64_C(1) << shift) - shift % 2;
		AUTO_VEC byte_vec bytes = { 0 };

		bytes_put_uleb(&bytes, value);
		bytes_put_sleb(&bytes, (int64_t)-value);
		struct cursor whole = cursor_of(bytes.items, bytes.count);
		struct cursor cut = cursor_of(bytes.items, bytes.count - 1);

		cr_expect_eq(cursor_uleb(&whole), value);
		cr_expect_eq(cursor_sleb(&whole), (int64_t)-value);
		cr_expect(!whole.failed && !cursor_left(&whole));
		cursor_uleb(&cut);
		cursor_sleb(&cut);
		cr_expect(cut.failed);
	}
}

Test(base, durations_are_exact)
{
	static const struct {
		const char *text;
		uint64_t ns;
	} cases[] = {
		{ "1000us", NS_PER_MS },
		{ "1.5 ms", 1500000 },
		{ ".5S", 500000000 },
		{ "2min", 120 * NS_PER_S },
		{ "7", 7 },
		{ "1292407088.461000123s", 1292407088461000123 },
	};
	static const char *const wrong[] = { "", "ms", "-1s", "1,5ms", "1 parsec", "99999999999h" };
	uint64_t ns;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		cr_expect_null(parse_duration(cases[i].text, &ns));
		cr_expect_eq(ns, cases[i].ns, "%s", cases[i].text);
	}
	for (size_t i = 0; i < COUNT_OF(wrong); i++) {
		AUTO(error_free) struct error *error = parse_duration(wrong[i], &ns);

		cr_expect_not_null(error, "%s", wrong[i]);
	}
}

Test(base, text_stays_text)
{
	AUTO_FREE char *shown = text_for_terminal("é\033[2J\xc2\x9b\xff道");
	AUTO_FREE char *word = text_for_shell("it's $HOME");

	cr_expect_str_eq(shown, "é\\x1b[2J\\xc2\\x9b\\xff道");
	cr_expect_str_eq(word, "'it'\\''s $HOME'");
}

Test(base, near_names_put_misspellings_first)
{
	static const char *const names[] = { "domain_of", "exit", "mian", "main2", "mian" };
	struct near_names near = { .typed = "main" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		near_names_offer(&near, names[i]);
	AUTO_FREE char *list = near_names_list(&near, "");

	cr_expect_str_eq(list, "mian, main2 or domain_of");
}

Test(base, sorting_by_address_is_stable)
{
	struct item {
		uint64_t address;
		size_t position;
	};
	AUTO_VEC VEC(struct item) items = { 0 };
	uint64_t state = 1;

	for (size_t i = 0; i < 5000; i++) {
		state = state * 6364136223846793005ULL + 1442695040888963407ULL;
		VEC_PUSH(&items, { state & 0xf000300000700800ULL, i });
	}
	SORT_BY_ADDRESS(&items);
	for (size_t i = 1; i < items.count; i++) {
		const struct item *item = &items.items[i];
		bool is_ordered = item[-1].address == item->address ?
					  item[-1].position < item->position :
					  COUNT_UP_TO(&items, item[-1].address) == i &&
						  item[-1].address < item->address;

		if (!is_ordered)
			cr_assert_fail("item %zu is out of order", i);
	}
}
