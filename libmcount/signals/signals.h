#pragma once

#include <signal.h>

#define SA_RESTORER 0x04000000U

/*
 * sigaction() for libmcount's own handlers. It goes past every wrapper, so that a sanitizer's does
 * not take them for the program's.
 */
int signals_set_action(int number, const struct sigaction *action, struct sigaction *old);
