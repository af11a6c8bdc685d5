/*
 * A stop cuts a blocking write() or like call short, as a signal would. A program with no handler
 * does not expect that, so its thread makes a second call for the rest.
 */
#pragma once

#include <sys/types.h>

#include "arch/remote.h"

/*
 * Turns a call that was cut short into the one for the rest, or else gives false. `data` gets what
 * that call needs in the thread's memory, where it has to end at `data_end`.
 */
bool transfer_take_rest(pid_t tid, struct remote_syscall *call, uint64_t data_end, byte_vec *data);
