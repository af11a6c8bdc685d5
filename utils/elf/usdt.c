#include "utils/elf/usdt.h"

#include "utils/base/by_address.h"
#include "utils/base/bytes.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

static void add_probe(const struct elf_file *file, struct cursor in, usdt_probe_vec *out)
{
	const struct elf_section *base = elf_file_section(file, ".stapsdt.base");
	struct usdt_probe probe = { .address = cursor_fixed(&in, file->word_size) };
	uint64_t linked_base = cursor_fixed(&in, file->word_size);
	/* A tool that moves the sections leaves the notes as they were. */
	uint64_t moved = base && linked_base ? base->address - linked_base : 0;

	probe.semaphore = cursor_fixed(&in, file->word_size);
	probe.semaphore += probe.semaphore ? moved : 0;
	probe.address += moved;
	probe.provider = cursor_string(&in);
	probe.name = cursor_string(&in);
	probe.arguments = cursor_string(&in);
	/* The note of a function that the linker dropped stays behind. */
	if (!in.failed && probe.address != moved && elf_file_code(file, probe.address, 1))
		VEC_PUSH(out, probe);
}

void elf_usdt_probes(const struct elf_file *file, usdt_probe_vec *out)
{
	const struct elf_section *notes = elf_file_section(file, ".note.stapsdt");
	struct cursor in = notes && notes->bytes ? cursor_of(notes->bytes, (size_t)notes->size) :
						   cursor_of(NULL, 0);

	while (cursor_left(&in)) {
		uint64_t owner_size = cursor_fixed(&in, sizeof(uint32_t));
		uint64_t size = cursor_fixed(&in, sizeof(uint32_t));
		uint64_t type = cursor_fixed(&in, sizeof(uint32_t));
		const uint8_t *owner = cursor_bytes(&in, ALIGN_UP(owner_size, sizeof(uint32_t)));
		const uint8_t *body = cursor_bytes(&in, ALIGN_UP(size, sizeof(uint32_t)));

		if (!in.failed && type == NOTE_TYPE && owner_size == sizeof(NOTE_OWNER) &&
		    !memcmp(owner, NOTE_OWNER, sizeof(NOTE_OWNER)))
			add_probe(file, cursor_of(body, (size_t)size), out);
	}
	SORT_BY_ADDRESS(out);
}

/* A space ends it, unless that is inside AArch64's brackets. */
static size_t operand_length(const char *text)
{
	size_t length = 0;

	for (bool is_inside = false; text[length] && (is_inside || text[length] != ' '); length++)
		is_inside = text[length] == '[' || (is_inside && text[length] != ']');
	return length;
}

bool usdt_take_argument(const char **arguments, uint8_t word_size, struct usdt_argument *out)
{
	const char *text = *arguments + strspn(*arguments, " ");
	char *end;
	long size = strtol(text, &end, 10);

	if (!*text)
		return false;
	*out = (struct usdt_argument){ .size = word_size };
	if (end[*end == 'f'] == '@') {
		bool is_known = size >= -8 && size <= 8 && size && !(labs(size) & (labs(size) - 1));

		out->size = is_known ? (uint8_t)labs(size) : word_size;
		out->is_float = *end == 'f';
		out->is_signed = size < 0;
		text = end + out->is_float + 1;
	}
	size_t length = operand_length(text);

	if (length < sizeof(out->operand))
		memcpy(out->operand, text, length);
	*arguments = text + length;
	return true;
}
