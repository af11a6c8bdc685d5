/* Writes emitted code and patches in the layout of utils/protocol/plan.h. */
#pragma once

#include "arch/arch.h"

/*
 * The emitter's patches are sorted. With `as_images` they are applied to copies of the module's
 * pages. Sets errno on failure.
 */
MUST_USE bool plan_file_write(int descriptor, const struct emitter *emitter, bool as_images);

/* Whether the module's code can be replaced by copies from its file. */
bool plan_file_allows_images(const struct module_code *module);
