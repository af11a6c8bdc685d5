#include "utils/base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "utils/base/macros.h"

struct unit {
	const char *names[4];
	uint64_t scale;
};

static bool parse_hex(const char *digits, uint64_t *out)
{
	size_t count = strspn(digits, "0123456789abcdefABCDEF");

	*out = strtoull(digits, NULL, 16);
	return count && count <= 2 * sizeof(*out) && !digits[count];
}

/* Exact, since a timestamp in seconds has more digits than a double keeps. */
static bool parse_scaled(const char *text, const struct unit *units, size_t unit_count,
			 uint64_t *out)
{
	uint64_t whole = 0;
	const char *fraction = "";

	if (!strncasecmp(text, "0x", 2) && units->scale == 1)
		return parse_hex(text + 2, out);
	if (!isdigit((unsigned char)text[*text == '.']))
		return false;
	for (; isdigit((unsigned char)*text); text++) {
		if (__builtin_mul_overflow(whole, 10, &whole) ||
		    __builtin_add_overflow(whole, *text - '0', &whole))
			return false;
	}
	if (*text == '.')
		fraction = ++text;
	size_t digits = 0;

	for (; isdigit((unsigned char)*text); text++)
		digits++;
	while (*text == ' ')
		text++;
	for (const struct unit *unit = units; unit < units + unit_count; unit++) {
		for (size_t i = 0; i < COUNT_OF(unit->names) && unit->names[i]; i++) {
			uint64_t part = 0;

			if (strcasecmp(text, unit->names[i]) != 0)
				continue;
			while (digits--)
				part = (part + (uint64_t)(fraction[digits] - '0') * unit->scale) /
				       10;
			return !__builtin_mul_overflow(whole, unit->scale, out) &&
			       !__builtin_add_overflow(*out, part, out);
		}
	}
	return false;
}

struct error *parse_duration(const char *text, uint64_t *ns)
{
	static const struct unit units[] = {
		{ { "", "ns", "nsec" }, 1 },
		{ { "us", "usec", "\u00b5s", "\u03bcs" }, NS_PER_US },
		{ { "ms", "msec" }, NS_PER_MS },
		{ { "s", "sec" }, NS_PER_S },
		{ { "m", "min" }, 60 * NS_PER_S },
		{ { "h" }, 3600 * NS_PER_S },
	};

	if (!parse_scaled(text, units, COUNT_OF(units), ns))
		return error_new(
			"'%s' is not a time; write a number and ns, us, ms, s, m or h, as in 1.5ms",
			text);
	return NULL;
}

struct error *parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{ { "", "b" }, 1 },
		{ { "k", "kb", "kib" }, KIB },
		{ { "m", "mb", "mib" }, MIB },
		{ { "g", "gb", "gib" }, GIB },
		{ { "t", "tb", "tib" }, 1024 * GIB },
	};

	if (!parse_scaled(text, units, COUNT_OF(units), bytes))
		return error_new("'%s' is not a size; write a number and K, M or G, as in 64M",
				 text);
	return NULL;
}

struct error *parse_count(const char *text, uint64_t *count)
{
	static const struct unit none = { { "" }, 1 };

	if (index(text, '.') || !parse_scaled(text, &none, 1, count))
		return error_new("'%s' is not a whole number; write digits only", text);
	return NULL;
}

struct unit_text size_text(uint64_t bytes)
{
	static const char *const names[] = { "bytes", "KiB", "MiB", "GiB", "TiB" };
	double value = (double)bytes;
	struct unit_text out;
	size_t unit = 0;

	for (; value >= 1024 && unit + 1 < COUNT_OF(names); unit++)
		value /= 1024;
	snprintf(out.text, sizeof(out.text), "%.*f %s", unit > 0, value, names[unit]);
	return out;
}

struct unit_text count_text(uint64_t count)
{
	struct unit_text out = { 0 };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int from = 0, to = 0; from < length; from++) {
		if (from && (length - from) % 3 == 0)
			out.text[to++] = ',';
		out.text[to++] = digits[from];
	}
	return out;
}

uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}
