/* The time that each task of a trace spent in the program's own code. */
#pragma once

#include "utils/trace/selection.h"

/* Gives an array by task, to free; or NULL if the selection lacks SELECT_OWN_TIMES. */
struct error *task_own_times(struct selection *selection, uint64_t **out);
