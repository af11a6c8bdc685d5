#include "libmcount/control.h"

_Static_assert(!offsetof(struct control, state) && !GUEST_IS_ON, "the trampolines test it");

struct control control;
