#include "utils/elf/sequences.h"

#include "utils/elf/dynamic.h"

/* struct rseq_cs, whose fields have 64 bits on every machine. */
enum { VERSION, START, LENGTH, ABORT, FIELD_COUNT };

void elf_sequences(const struct elf_file *file, elf_sequence_vec *out)
{
	const struct elf_section *section = elf_file_section(file, "__rseq_cs");
	const uint64_t thumb_bit = file->machine == EM_ARM;
	const size_t stride = sizeof(uint64_t) / file->word_size;
	AUTO_VEC u64_vec words = { 0 };

	if (section)
		elf_section_pointers(file, section, &words);
	for (size_t i = 0; i + FIELD_COUNT * stride <= words.count; i += FIELD_COUNT * stride) {
		const uint64_t *fields = words.items + i;
		uint64_t start = fields[START * stride] & ~thumb_bit;
		uint64_t length = fields[LENGTH * stride];

		if (start && length < MIB && elf_file_code(file, start, length))
			VEC_PUSH(out, { start - 1, start + length,
					fields[ABORT * stride] & ~thumb_bit });
	}
}

bool elf_sequences_overlap(const elf_sequence_vec *sequences, uint64_t address, uint64_t size)
{
	VEC_FOR_EACH (sequence, sequences) {
		if (address < sequence->end && address + size > sequence->start)
			return true;
	}
	return false;
}
