/* What a page says of how it was made, since its reader may never have seen the terminal. */
#pragma once

#include "utils/view/html/data.h"

/* The options that leave calls out, as they could be typed; "" if there are none. To free. */
char *filters_text(const struct selection_options *options);

/* Warnings between these two calls go to the page too. */
void warnings_keep(void);
void warnings_add_to_page(struct html_data *data);
