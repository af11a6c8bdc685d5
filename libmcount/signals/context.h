/* The registers of a thread that a signal has interrupted. */
#pragma once

#include <ucontext.h>

#include "libmcount/guest.h"

typedef uintptr_t __attribute__((may_alias)) context_word;

/* `place` is one of the port's MACHINE_CONTEXT_ names. */
#define CONTEXT_WORD(context, place) \
	(*(context_word *)&((ucontext_t *)(context))->uc_mcontext.place)
