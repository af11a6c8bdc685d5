/* A symbol of any bytes has a simple name, and the same one each time. */
#include "utils/elf/demangle.h"

#include <stdint.h>
#include <string.h>

#include "utils/base/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *symbol = format_string("_Z%.*s", (int)size, (const char *)bytes);
	AUTO_FREE char *first = demangle(symbol, DEMANGLE_SIMPLE);
	AUTO_FREE char *second = demangle(symbol, DEMANGLE_SIMPLE);

	if (strcmp(first, second) != 0)
		abort();
	return 0;
}
