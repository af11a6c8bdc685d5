/*
 * The descriptors that the recorder has only in order to hand them to the program. While it holds
 * them, the program's close() would end no pipe and free no lock or port.
 */
#pragma once

#include "utils/base/vec.h"

/* Lists those that the program will inherit, but for stderr and terminals. */
void inherited_list(bool keeps_stdout, u32_vec *descriptors);
void inherited_let_go(const u32_vec *descriptors);
