/*
 * A stop cuts a blocking write() or like call short, as a signal would. A program with no handler
 * does not expect that, so its thread makes a second call for the rest. So does one whose wait
 * would otherwise start again with its whole timeout.
 */
#pragma once

#include <sys/types.h>

#include "arch/remote.h"
#include "utils/record/target/sleepers.h"

/*
 * Turns a call that was cut short into the one for the rest, or else gives false. `data` gets what
 * that call needs in the thread's memory, where it has to end at `data_end`.
 */
bool transfer_take_rest(pid_t tid, const struct sleeper *sleeper, struct remote_syscall *call,
			uint64_t data_end, byte_vec *data);
