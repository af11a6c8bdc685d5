/* Splits .eh_frame into frames, and reads the landing pads from their exception tables. */
#include "utils/elf/frames.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "utils/base/by_address.h"
#include "utils/base/bytes.h"
#include "utils/base/map.h"

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0x70

/* A cursor that knows at which address its bytes are loaded. */
struct pointer_reader {
	struct cursor cursor;
	const struct elf_file *file;
	const uint8_t *base;
	uint64_t base_address;
};

static uint64_t read_format(struct cursor *cursor, uint8_t format, uint8_t word_size)
{
	switch (format) {
	case DW_EH_PE_absptr:
		return cursor_fixed(cursor, word_size);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return (uint64_t)cursor_sleb(cursor);
	case DW_EH_PE_udata2:
		return cursor_fixed(cursor, 2);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)cursor_fixed(cursor, 2);
	case DW_EH_PE_udata4:
		return cursor_fixed(cursor, 4);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)cursor_fixed(cursor, 4);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_fixed(cursor, 8);
	default:
		cursor->failed = true;
		return 0;
	}
}

static uint64_t read_pointer(struct pointer_reader *reader, uint8_t encoding)
{
	if (encoding == DW_EH_PE_omit)
		return 0;

	uint64_t place = reader->base_address + (uint64_t)(reader->cursor.at - reader->base);
	uint64_t value =
		read_format(&reader->cursor, encoding & ENCODING_FORMAT, reader->file->word_size);

	if (value && (encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
		return place + value;
	if (value && (encoding & ENCODING_BASE) != DW_EH_PE_absptr)
		reader->cursor.failed = true;
	return value;
}

static bool read_common(struct pointer_reader *reader, const Dwarf_CIE *entry,
			struct elf_common_frame *out)
{
	if (entry->initial_instructions > entry->initial_instructions_end)
		return false;
	*out = (struct elf_common_frame){
		.instructions = entry->initial_instructions,
		.instructions_size =
			(uint32_t)(entry->initial_instructions_end - entry->initial_instructions),
		.code_alignment = (uint32_t)entry->code_alignment_factor,
		.data_alignment = (int32_t)entry->data_alignment_factor,
		.return_register = (uint32_t)entry->return_address_register,
		.table_encoding = DW_EH_PE_omit,
		.has_augmentation_data = entry->augmentation[0] == 'z',
	};
	if (!out->has_augmentation_data)
		return entry->augmentation[0] == '\0';
	reader->cursor = cursor_of(entry->augmentation_data, entry->augmentation_data_size);
	for (const char *letter = entry->augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			out->address_encoding = (uint8_t)cursor_fixed(&reader->cursor, 1);
		else if (*letter == 'L')
			out->table_encoding = (uint8_t)cursor_fixed(&reader->cursor, 1);
		else if (*letter == 'P')
			read_pointer(reader, (uint8_t)cursor_fixed(&reader->cursor, 1));
		else if (*letter == 'S')
			out->is_signal_frame = true;
	}
	return !reader->cursor.failed;
}

static void read_frame(struct elf_frames *frames, struct pointer_reader *reader,
		       const Dwarf_FDE *entry, uint32_t common_index, uint32_t offset)
{
	const struct elf_common_frame *common = &frames->commons.items[common_index];
	struct elf_frame frame = { .common = common_index,
				   .offset = offset,
				   .is_signal_frame = common->is_signal_frame };

	if (entry->start > entry->end)
		return;
	reader->cursor = cursor_of(entry->start, (size_t)(entry->end - entry->start));
	frame.address = read_pointer(reader, common->address_encoding);

	uint64_t size = read_pointer(reader, common->address_encoding & ENCODING_FORMAT);

	if (common->has_augmentation_data) {
		uint64_t data_size = cursor_uleb(&reader->cursor);
		struct pointer_reader data = *reader;

		cursor_bytes(&reader->cursor, data_size);
		if (data_size)
			frame.exception_table = read_pointer(&data, common->table_encoding);
	}
	/* A linker leaves the address 0 in the frame of a function that it discarded. */
	if (reader->cursor.failed || !frame.address || !size || size > UINT32_MAX ||
	    frame.address + size < size)
		return;
	frame.size = (uint32_t)size;
	frame.instructions = reader->cursor.at;
	frame.instructions_size = (uint32_t)cursor_left(&reader->cursor);
	VEC_PUSH(&frames->frames, frame);
}

struct elf_frames *elf_frames_load(const struct elf_file *file)
{
	struct elf_frames *frames = NEW(struct elf_frames);
	const struct elf_section *section = elf_file_section(file, ".eh_frame");

	frames->file = file;
	if (!section || !section->bytes)
		return frames;

	Elf_Data data = { .d_buf = (void *)section->bytes, .d_size = section->size };
	struct pointer_reader reader = { .file = file,
					 .base = section->bytes,
					 .base_address = section->address };
	AUTO_MAP struct map common_at = { 0 };

	for (Dwarf_Off offset = 0, next = 0; offset < section->size; offset = next) {
		Dwarf_CFI_Entry entry;
		struct elf_common_frame common;
		int status = dwarf_next_cfi(file->bytes, &data, true, offset, &next, &entry);

		if (status > 0 || next <= offset)
			break;
		if (status < 0)
			continue;
		if (!dwarf_cfi_cie_p(&entry)) {
			const uint64_t *index = map_find(&common_at, entry.fde.CIE_pointer);

			if (index)
				read_frame(frames, &reader, &entry.fde, (uint32_t)*index,
					   (uint32_t)offset);
		} else if (read_common(&reader, &entry.cie, &common)) {
			*map_at(&common_at, offset) = frames->commons.count;
			VEC_PUSH(&frames->commons, common);
		}
	}
	SORT_BY_ADDRESS(&frames->frames);
	return frames;
}

void elf_frames_free(struct elf_frames *frames)
{
	if (!frames)
		return;
	VEC_FREE(&frames->frames);
	VEC_FREE(&frames->commons);
	free(frames);
}

const struct elf_frame *elf_frames_at(const struct elf_frames *frames, uint64_t address)
{
	const struct elf_frame *frame = LAST_UP_TO(&frames->frames, address);

	return frame && address - frame->address < frame->size ? frame : NULL;
}

void elf_frame_landing_pads(const struct elf_frames *frames, const struct elf_frame *frame,
			    u64_vec *pads)
{
	uint64_t address = frame->exception_table;
	const struct elf_segment *segment =
		address ? elf_file_segment_at(frames->file, address) : NULL;

	if (!segment)
		return;

	const uint8_t *table = elf_file_bytes(frames->file, address, 1);
	struct pointer_reader reader = {
		.cursor = cursor_of(table, segment->file_size - (address - segment->address)),
		.file = frames->file,
		.base = table,
		.base_address = address,
	};
	uint8_t base_encoding = (uint8_t)cursor_fixed(&reader.cursor, 1);
	uint64_t base = base_encoding == DW_EH_PE_omit ? frame->address :
							 read_pointer(&reader, base_encoding);

	if (cursor_fixed(&reader.cursor, 1) != DW_EH_PE_omit)
		cursor_uleb(&reader.cursor); /* where the types are */

	uint8_t encoding = (uint8_t)cursor_fixed(&reader.cursor, 1);
	uint64_t size = cursor_uleb(&reader.cursor);
	const uint8_t *call_sites = cursor_bytes(&reader.cursor, size);

	if (!call_sites)
		return;
	reader.cursor = cursor_of(call_sites, size);
	/* Each call site is at least a byte of the frame's code. */
	for (uint32_t i = 0; i < frame->size && cursor_left(&reader.cursor); i++) {
		read_pointer(&reader, encoding); /* start */
		read_pointer(&reader, encoding); /* length */

		uint64_t pad = read_pointer(&reader, encoding);

		cursor_uleb(&reader.cursor); /* action */
		if (reader.cursor.failed)
			return;
		if (pad)
			VEC_PUSH(pads, base + pad);
	}
}
