/* Who waited for whom, for the page's timeline and its list of locks (page/locks.js). */
#pragma once

#include "utils/view/html/data.h"

/* Adds nothing unless the trace was recorded with --locks or -k, and has a timeline. */
struct error *locks_add_to_page(struct html_data *data);
