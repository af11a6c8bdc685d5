#include "arch/system_calls.h"

/* How many instructions are searched. */
#define LOOK_BACK 16

/* A thread's last acts may be to unmap its stack, and then to exit by a number from a register. */
enum call_forecast forecast_system_call(const struct number_search *search, void *context,
					uint64_t address)
{
	struct earlier_instruction earlier;
	bool is_unknown = false, has_passed_call = false;

	for (int i = 0; i < LOOK_BACK && search->step_back(context, address, &earlier); i++) {
		if ((i && !earlier.is_only_way) || (earlier.is_system_call && has_passed_call))
			break;
		address = earlier.address;
		has_passed_call |= earlier.is_system_call;
		if (!earlier.writes_number)
			continue;
		if (has_passed_call)
			return earlier.number == search->munmap ? CALL_MAY_LACK_STACK :
								  CALL_MAY_BE_OF_INTEREST;
		is_unknown |= earlier.number == UNKNOWN_NUMBER;
		if (is_unknown)
			continue;
		if (earlier.number == search->exit || earlier.number == search->exit_group)
			return CALL_MAY_LACK_STACK;
		return search->is_of_interest(earlier.number) ? CALL_MAY_BE_OF_INTEREST :
								CALL_IS_OF_NO_INTEREST;
	}
	return CALL_MAY_BE_OF_INTEREST;
}
