/* What the recorder wants captured at each site. It is asked once, at the site's first call. */
#pragma once

#include "libmcount/guest.h"
#include "utils/protocol/capture.h"

/* A spec lasts as long as the process. Its id is 0 if nothing is wanted. */
struct site_capture {
	const struct capture_spec *spec;
	uintptr_t address;
};

/* NULL if it has to be learnt. */
const struct capture_spec *capture_spec_recall(uintptr_t site);
/* The same, with its address. */
struct site_capture capture_spec_find(uintptr_t site);
/* After thread_begin(). */
struct site_capture capture_spec_learn(uintptr_t site);
/* One that was learnt with this exit_id. */
const struct capture_spec *capture_spec_of_exit(uint16_t exit_id);
/* Forgets the sites in an area that is no longer mapped. */
void capture_specs_retire(uintptr_t start, size_t size);
/* Another recorder gives the same ids other meanings. */
void capture_specs_forget(void);
