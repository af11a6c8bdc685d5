#include "utils/view/markup.h"

#include <string.h>

void markup_write_text(const char *text, size_t length, FILE *out)
{
	for (size_t at = 0; at < length; at++) {
		if (strchr("<>&\"", text[at]))
			fprintf(out, "&#%d;", text[at]);
		else
			putc_unlocked(text[at], out);
	}
}
