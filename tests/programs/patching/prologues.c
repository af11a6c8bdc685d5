/* Calls each function of prologues.S as often as its argument says, and prints the results. */
#include <stdio.h>
#include <stdlib.h>

long gives_return_address(void);

#define SHOW(name, first, second) \
	do { \
		extern int name(long, long); \
		long sum = 0; \
		for (int turn = 0; turn < turns; turn++) \
			sum += name(first, second); \
		printf(#name " %ld\n", sum); \
	} while (0)

#define CALL(name) \
	do { \
		extern void name(void); \
		for (int turn = 0; turn < turns; turn++) \
			name(); \
	} while (0)

int main(int argc, char **argv)
{
	int turns = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;

	SHOW(loads_relative, 0, 0);
	SHOW(compares_relative, 0, 0);
	SHOW(branches_early, turn % 2, 0);
	SHOW(counts_with_rcx, turn % 2, 0);
	SHOW(jumps_at_once, 0, 0);
	SHOW(calls_at_once, 0, 0);
	SHOW(calls_pointer_at_once, (long)gives_return_address, 0);
	SHOW(jumps_through_got, -3, 0);
	SHOW(loops_inside_the_jump, 4, 0);
	SHOW(loops_from_afar, 4, 0);
	SHOW(loops_near_padding, 4, 0);
	SHOW(loops_after_two_bytes, 4, 0);
	SHOW(lends_room, 0, 0);
	SHOW(loops_with_no_room, 4, 0);
	SHOW(loops_past_a_call, 1, 0);
	SHOW(lands_first, 1, 0);
	CALL(another_byte);
	SHOW(three_bytes, 3, 0);
	SHOW(after_the_tiny, 1, 0);
	CALL(tiny_before_a_wall);
	SHOW(shares_its_tail, 0, 0);
	SHOW(is_entered_from_outside, 1, 0);
	SHOW(switches_to_its_start, 4, 0);
	SHOW(goes_to_a_label, 4, 0);
	SHOW(has_early_landing_pad, 0, 0);
	SHOW(splits, 4 + turn % 3, 0);
	SHOW(splits_aligned, 4 + turn % 3, 0);
	SHOW(reads_data_in_text, 0, 0);
	SHOW(keeps_registers, 0, 0);
	return 0;
}
