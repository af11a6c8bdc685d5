#pragma once

#include <signal.h>

/*
 * sigaction() for libmcount's own handlers. It goes past every wrapper, so that a sanitizer's does
 * not take them for the program's.
 */
int signals_set_action(int number, const struct sigaction *action, struct sigaction *old);
