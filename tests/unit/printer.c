#include <criterion/criterion.h>

#include "utils/base/printer.h"

Test(printer, durations_are_truncated_in_the_largest_unit)
{
	static const struct {
		uint64_t ns;
		const char *text;
	} cases[] = {
		{ 0, "          " },
		{ 51, "  0.051 us" },
		{ 999999, "999.999 us" },
		{ 1999999, "  1.999 ms" },
		{ 59999999999, " 59.999  s" },
		{ 90 * NS_PER_S, "  1.030  m" },
		{ 1440 * NS_PER_S, " 24.000  m" },
		{ 3600 * NS_PER_S, "  1.000  h" }, /* uftrace says 2.012 h */
		{ 5400 * NS_PER_S, "  1.030  h" },
		{ UINT64_MAX, "5124095.034  h" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct number_text text = duration_text(cases[i].ns, false);
		cr_expect_str_eq(text.text, cases[i].text);
	}
}

Test(printer, numbers_fill_their_width_or_outgrow_it)
{
	char text[4 * NUMBER_ROOM];
	char *at = put_hex(put_decimal(put_decimal(text, 0, 3), 1234567, 6), 0xbeef, 5);
	*put_timestamp(at, 12 * NS_PER_S + 34, TIMESTAMP_WIDTH) = '\0';
	cr_expect_str_eq(text, "  01234567 beef      12.000000034");
}

Test(printer, decimals_of_every_length_read_as_printfs)
{
	for (uint64_t power = 1, digits = 1; digits <= 20; power *= 10, digits++) {
		const uint64_t numbers[] = { power - 1, power, power + 1, power * 7, UINT64_MAX };

		for (size_t i = 0; i < COUNT_OF(numbers); i++) {
			char ours[NUMBER_ROOM], theirs[NUMBER_ROOM];

			*put_decimal(ours, numbers[i], 3) = '\0';
			sprintf(theirs, "%3llu", (unsigned long long)numbers[i]);
			cr_expect_str_eq(ours, theirs);
		}
	}
}
