#include "utils/base/text_file.h"

#include "utils/base/file.h"
#include "utils/base/inputs.h"
#include "utils/base/text.h"

struct error *text_file_open(const char *path, uint64_t size_limit, struct text_file *file)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";

	*file = (struct text_file){ 0 };
	TRY(file_read(path, size_limit, &file->bytes));
	inputs_note(path);
	file->next = (char *)file->bytes.items;
	if (strlen(file->next) != file->bytes.count)
		return error_new(
			"%s holds NUL bytes, so it is binary or UTF-16; save it as UTF-8 text",
			path);
	if (text_starts_with(file->next, byte_order_mark))
		file->next += strlen(byte_order_mark);
	return NULL;
}

char *text_file_line(struct text_file *file)
{
	char *line = file->next;

	if (!*line)
		return NULL;
	char *end = line + strcspn(line, "\r\n");

	file->next = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
	file->line_number++;
	*end = '\0';
	return line;
}

void text_file_close(struct text_file *file)
{
	VEC_FREE(&file->bytes);
}
