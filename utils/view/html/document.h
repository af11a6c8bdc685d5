/* The page as one HTML document, with its scripts (page/) and its data inside. */
#pragma once

#include <stdio.h>

#include "utils/view/html/data.h"

void html_write(const struct html_data *data, FILE *out);
