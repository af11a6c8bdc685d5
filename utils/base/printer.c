#include "utils/base/printer.h"

#include <inttypes.h>

#define BUFFER_SIZE (64 * KIB)

void printer_flush(struct printer *printer)
{
	if (printer->buffer.count)
		fwrite(printer->buffer.items, 1, printer->buffer.count, printer->stream);
	printer->buffer.count = 0;
}

void printer_free(struct printer *printer)
{
	printer_flush(printer);
	VEC_FREE(&printer->buffer);
}

void printer_make_room(struct printer *printer, size_t size)
{
	printer_flush(printer);
	VEC_RESERVE(&printer->buffer, MAX(size + 1, BUFFER_SIZE));
}

#define TENS(d) d "0" d "1" d "2" d "3" d "4" d "5" d "6" d "7" d "8" d "9"
#define MOST_DIGITS 20

/* In place and two digits at a time, since some outputs are little else. */
char *put_decimal(char *at, uint64_t number, unsigned width)
{
	static const char pairs[] = TENS("0") TENS("1") TENS("2") TENS("3") TENS("4") TENS("5")
		TENS("6") TENS("7") TENS("8") TENS("9");
	unsigned length = 1;
	for (uint64_t limit = 10; length < MOST_DIGITS && number >= limit; limit *= 10)
		length++;
	if (width > length)
		at = put_spaces(at, width - length);
	char *digits = at + length;
	for (; number >= 10; number /= 100)
		memcpy(digits -= 2, pairs + number % 100 * 2, 2);
	if (digits > at)
		*at = (char)('0' + number);
	return at + length;
}

char *put_hex(char *at, uint64_t number, unsigned width)
{
	char digits[16];
	char *first = digits + sizeof(digits);
	do
		*--first = "0123456789abcdef"[number % 16];
	while (number /= 16);
	size_t length = digits + sizeof(digits) - first;
	return put_bytes(put_spaces(at, MAX(width, length) - length), first, length);
}

static inline char *put_three_digits(char *at, unsigned number)
{
	at[0] = (char)('0' + number / 100);
	at[1] = (char)('0' + number / 10 % 10);
	at[2] = (char)('0' + number % 10);
	return at + 3;
}

static inline char *put_scaled(char *at, uint64_t whole, unsigned part, const char *unit,
			       const char *color)
{
	if (LIKELY(whole < 1000)) {
		put_three_digits(at, whole);
		at[0] = whole < 100 ? ' ' : at[0];
		at[1] = whole < 10 ? ' ' : at[1];
		at += 3;
	} else {
		at = put_decimal(at, whole, 0);
	}
	*at++ = '.';
	at = put_three_digits(at, part);
	*at++ = ' ';
	if (!color)
		return put_bytes(at, unit, 2);
	return put_string(put_bytes(put_string(at, color), unit, 2), COLOR_RESET);
}

char *put_duration(char *at, uint64_t ns, bool with_color)
{
	if (!ns)
		return put_spaces(at, DURATION_WIDTH);
	if (LIKELY(ns < NS_PER_MS))
		return put_scaled(at, (unsigned)ns / 1000, (unsigned)ns % 1000, "us", NULL);
	if (ns < NS_PER_S)
		return put_scaled(at, ns / NS_PER_MS, ns / NS_PER_US % 1000, "ms",
				  with_color ? COLOR_GREEN : NULL);
	uint64_t seconds = ns / NS_PER_S, minutes = seconds / 60;
	if (!minutes)
		return put_scaled(at, seconds, ns / NS_PER_MS % 1000, " s",
				  with_color ? COLOR_YELLOW : NULL);
	if (minutes < 60)
		return put_scaled(at, minutes, seconds % 60, " m", with_color ? COLOR_RED : NULL);
	return put_scaled(at, minutes / 60, minutes % 60, " h", with_color ? COLOR_RED : NULL);
}

char *put_timestamp(char *at, uint64_t ns, unsigned width)
{
	const unsigned after_seconds = 10;
	unsigned part = ns % NS_PER_S;
	at = put_decimal(at, ns / NS_PER_S, MAX(width, after_seconds) - after_seconds);
	*at++ = '.';
	at = put_three_digits(at, part / 1000000);
	at = put_three_digits(at, part / 1000 % 1000);
	return put_three_digits(at, part % 1000);
}

struct number_text duration_text(uint64_t ns, bool with_color)
{
	struct number_text number;
	*put_duration(number.text, ns, with_color) = '\0';
	return number;
}

struct number_text duration_phrase(uint64_t ns)
{
	uint64_t unit = ns >= NS_PER_S ? NS_PER_S : ns >= NS_PER_MS ? NS_PER_MS : NS_PER_US;
	struct number_text number;
	snprintf(number.text, sizeof(number.text), "%" PRIu64 ".%03" PRIu64 " %s", ns / unit,
		 ns % unit / (unit / 1000),
		 unit == NS_PER_S  ? "s" :
		 unit == NS_PER_MS ? "ms" :
				     "us");
	return number;
}

struct number_text timestamp_text(uint64_t ns)
{
	struct number_text number;
	*put_timestamp(number.text, ns, 0) = '\0';
	return number;
}
