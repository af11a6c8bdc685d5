#include "utils/view/json_text.h"

#include <float.h>
#include <math.h>

#include "utils/base/text.h"

/* For each byte of a string, and for its quotes and a NUL. */
#define ESCAPE_ROOM sizeof("\\u0000")

void json_put_unsigned(struct printer *out, uint64_t number)
{
	printer_commit(out, put_decimal(printer_reserve(out, NUMBER_ROOM), number, 0));
}

void json_put_signed(struct printer *out, int64_t number)
{
	if (number < 0)
		json_put(out, "-");
	json_put_unsigned(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void json_put_float(struct printer *out, double number, const char *quotes)
{
	char text[NUMBER_ROOM];

	if (!isfinite(number)) {
		sprintf(text, "%s%s%s", quotes,
			isnan(number) ? "NaN" :
			number < 0    ? "-Infinity" :
					"Infinity",
			quotes);
		json_put(out, text);
		return;
	}
	/* The fewest digits that read back as the same number. */
	for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		sprintf(text, "%.*g", digits, number);
		if (strtod(text, NULL) == number)
			break;
	}
	json_put(out, text);
	json_put(out, strpbrk(text, ".e") ? "" : ".0");
}

static char *put_quoted(char *at, const char *text, size_t length)
{
	*at++ = '"';
	for (const char *end = text + length; text < end;) {
		unsigned char byte = (unsigned char)*text;
		size_t printable = byte >= ' ' && byte <= '~' ?
					   1 :
					   text_printable_length(text, (size_t)(end - text));

		if (byte == '"' || byte == '\\')
			*at++ = '\\';
		if (printable)
			at = put_bytes(at, text, printable);
		else
			at += sprintf(at,
				      byte == '\n' ? "\\n" :
				      byte < 0x80  ? "\\u%04x" :
						     "\\\\x%02x",
				      byte);
		text += printable ?: 1;
	}
	*at++ = '"';
	return at;
}

void json_put_string(struct printer *out, const char *text, size_t length)
{
	printer_commit(out,
		       put_quoted(printer_reserve(out, (length + 1) * ESCAPE_ROOM), text, length));
}

char *json_quote(const char *text)
{
	AUTO_FREE char *room = NEW_ARRAY(char, (strlen(text) + 1) * ESCAPE_ROOM);

	return copy_prefix(room, (size_t)(put_quoted(room, text, strlen(text)) - room));
}
