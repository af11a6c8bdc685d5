#include "utils/base/memory.h"

#include <stdio.h>
#include <string.h>

static void *or_give_up(void *block)
{
	if (block)
		return block;
	fputs("tracer: out of memory; free some, or narrow the work with -F, -D or -t\n", stderr);
	_Exit(EXIT_FAILURE);
}

void *allocate_zeroed(size_t count, size_t size)
{
	return or_give_up(calloc(MAX(count, 1), MAX(size, 1)));
}

void *reallocate(void *block, size_t count, size_t size)
{
	return or_give_up(reallocarray(block, MAX(count, 1), MAX(size, 1)));
}

char *copy_string(const char *text)
{
	return or_give_up(strdup(text));
}

char *copy_prefix(const char *text, size_t length)
{
	return or_give_up(strndup(text, length));
}

char *format_string_v(const char *format, va_list arguments)
{
	char *text;

	return or_give_up(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *format_string(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = format_string_v(format, arguments);

	va_end(arguments);
	return text;
}
