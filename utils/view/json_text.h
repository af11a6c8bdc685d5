/* JSON for outputs of millions of lines, where building jansson's objects would take the time. */
#pragma once

#include "utils/base/printer.h"

static inline void json_put(struct printer *out, const char *text)
{
	printer_commit(out, put_string(printer_reserve(out, strlen(text)), text));
}

void json_put_signed(struct printer *out, int64_t number);
void json_put_unsigned(struct printer *out, uint64_t number);
/* With a point or an exponent. What JSON lacks is NaN, Infinity or -Infinity, in `quotes`. */
void json_put_float(struct printer *out, double number, const char *quotes);
/* Takes any bytes. One that is not UTF-8 reads \xNN, as elsewhere in tracer's output. */
void json_put_string(struct printer *out, const char *text, size_t length);
/* The same as a string to free. */
char *json_quote(const char *text);
