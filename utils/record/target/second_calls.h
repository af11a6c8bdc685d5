/* Points stopped threads at the calls that utils/record/target/transfers.h works out. */
#pragma once

#include "utils/record/target/tracee.h"

/*
 * Has each thread whose write(), timed wait or like call was cut short by the stop finish it, in
 * the guest's code at `code`. False if one is at a place in there at which its way back cannot be
 * changed.
 */
bool second_calls_begin(struct tracee *tracee, uint64_t code);
