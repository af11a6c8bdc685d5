#pragma once

#include "utils/base/error.h"

/* Finds the command in argv, parses its options and runs it. */
struct error *command_dispatch(int argc, char **argv, int *status);
