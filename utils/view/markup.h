/* Text inside XML and HTML. */
#pragma once

#include <stdio.h>

/* Writes `length` bytes of printable text, for an element's content or a quoted attribute. */
void markup_write_text(const char *text, size_t length, FILE *out);
