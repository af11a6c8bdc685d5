/* One pass over the code collects suspects; capstone later confirms or clears them. */
#include "arch/x86_64/arrivals.h"

#include "utils/elf/by_address.h"

#define PROGRESS_STEP (4 * MIB)
/* The share of a port's work that the scan stands for. */
#define SCAN_SHARE 0.5

enum suspect_kind {
	SUSPECT_BRANCH,
	SUSPECT_LEA, /* takes the address */
	SUSPECT_CERTAIN, /* a table entry or an immediate: nothing more can be learnt */
};

struct suspect {
	uint64_t target;
	uint64_t last_byte; /* of the supposed instruction */
	enum suspect_kind kind;
};

struct jump_table {
	uint64_t address;
	const struct elf_function *user;
	bool is_relative;
};

/* A bit for each byte of code. */
struct bitmap {
	uint64_t start;
	uint64_t size;
	uint8_t *bits;
};

struct arrivals {
	struct x86_reader *reader;
	const struct prologue_request *request;
	struct bitmap watched;
	struct bitmap entries;
	struct bitmap called;
	VEC(struct suspect) suspects; /* by target */
	VEC(struct jump_table) tables;
	const struct elf_function
		*current; /* the last function that starts at or before the scan */
};

static bool bitmap_has(const struct bitmap *bitmap, uint64_t address)
{
	uint64_t bit = address - bitmap->start;

	return bit < bitmap->size && (bitmap->bits[bit / 8] >> (bit % 8) & 1);
}

static void bitmap_add(struct bitmap *bitmap, uint64_t address)
{
	uint64_t bit = address - bitmap->start;

	if (bit < bitmap->size)
		bitmap->bits[bit / 8] |= 1U << (bit % 8);
}

static void watch_functions(struct arrivals *arrivals)
{
	const struct prologue_request *request = arrivals->request;
	uint64_t start = request->functions.items[0]->address;
	uint64_t size = VEC_LAST(&request->functions)->address - start + WATCHED_SIZE;
	struct bitmap *bitmaps[] = { &arrivals->watched, &arrivals->entries, &arrivals->called };

	for (size_t i = 0; i < COUNT_OF(bitmaps); i++)
		*bitmaps[i] = (struct bitmap){ start, size, NEW_ARRAY(uint8_t, size / 8 + 1) };
	for (size_t i = 0; i < request->functions.count; i++) {
		const struct elf_function *function = request->functions.items[i];

		bitmap_add(&arrivals->entries, function->address);
		for (unsigned offset = 0; offset < WATCHED_SIZE; offset++)
			bitmap_add(&arrivals->watched, function->address + offset);
	}
}

static void suspect(struct arrivals *arrivals, uint64_t target, uint64_t last_byte,
		    enum suspect_kind kind)
{
	if (bitmap_has(&arrivals->watched, target))
		VEC_PUSH(&arrivals->suspects, { target, last_byte, kind });
}

/* Gives 0 for an entry outside the file. */
static uint64_t table_target(const struct elf_file *file, const struct jump_table *table,
			     uint64_t entry)
{
	const uint8_t *bytes = elf_file_bytes(file, entry, table->is_relative ? 4 : 8);
	uint64_t target = 0;

	if (bytes && table->is_relative)
		return table->address + (uint64_t)(int64_t)x86_read_i32(bytes);
	if (bytes)
		memcpy(&target, bytes, sizeof(target));
	return target;
}

static void note_table(struct arrivals *arrivals, uint64_t address, bool is_relative)
{
	const struct elf_file *file = arrivals->reader->module->file;
	struct jump_table table = { address, arrivals->current, is_relative };

	if (address % sizeof(int32_t) == 0 && table.user &&
	    elf_file_code(file, table_target(file, &table, address), 1))
		VEC_PUSH(&arrivals->tables, table);
}

/* A table runs up to the next one, or to an entry that is not code. It leads into its user. */
static void follow_tables(struct arrivals *arrivals)
{
	const struct elf_file *file = arrivals->reader->module->file;

	SORT_BY_ADDRESS(&arrivals->tables);
	VEC_FOR_EACH (table, &arrivals->tables) {
		if (table != arrivals->tables.items && table[-1].address == table->address &&
		    table[-1].user == table->user)
			continue;

		size_t next = COUNT_UP_TO(&arrivals->tables, table->address);
		uint64_t end = next < arrivals->tables.count ?
				       arrivals->tables.items[next].address :
				       file->end;

		for (uint64_t entry = table->address; entry < end;
		     entry += table->is_relative ? 4 : 8) {
			uint64_t target = table_target(file, table, entry);

			if (!target || !elf_file_code(file, target, 1))
				break;
			if (target - table->user->address < table->user->size)
				suspect(arrivals, target, 0, SUSPECT_CERTAIN);
		}
	}
}

enum byte_class {
	BYTE_PLAIN,
	BYTE_SHORT,
	BYTE_CALL,
	BYTE_JUMP,
	BYTE_ESCAPE,
	BYTE_LEA,
	BYTE_INDIRECT
};

static const uint8_t byte_classes[256] = {
	[0x70 ... 0x7f] = BYTE_SHORT,
	[0xe0 ... 0xe3] = BYTE_SHORT,
	[OPCODE_SHORT_JUMP] = BYTE_SHORT,
	[OPCODE_CALL] = BYTE_CALL,
	[OPCODE_JUMP] = BYTE_JUMP,
	[0x0f] = BYTE_ESCAPE,
	[0x8d] = BYTE_LEA,
	[0x24] = BYTE_INDIRECT,
};

/* A fixed-address program takes the address of a label as an immediate. */
static void scan_immediates(struct arrivals *arrivals, const struct elf_function *function)
{
	const uint8_t *code =
		elf_file_code(arrivals->reader->module->file, function->address, function->size);

	for (size_t at = 0; code && at + sizeof(int32_t) <= function->size; at++) {
		uint64_t offset = (uint32_t)x86_read_i32(code + at) - function->address;

		if (offset > 0 && offset < MIN(function->size, WATCHED_SIZE))
			suspect(arrivals, function->address + offset, 0, SUSPECT_CERTAIN);
	}
}

/* `bytes` has at least `left` bytes, the first of which is at `address`. */
static void scan_byte(struct arrivals *arrivals, const uint8_t *bytes, size_t left,
		      uint64_t address)
{
	enum byte_class class = byte_classes[bytes[0]];

	if (class == BYTE_SHORT && left >= SHORT_JUMP_SIZE) {
		suspect(arrivals, address + SHORT_JUMP_SIZE + (uint64_t)(int8_t)bytes[1],
			address + 1, SUSPECT_BRANCH);
	} else if ((class == BYTE_CALL || class == BYTE_JUMP) && left >= JUMP_SIZE) {
		uint64_t target = x86_follow(address + 1, bytes + 1);

		if (class == BYTE_CALL && bitmap_has(&arrivals->entries, target))
			bitmap_add(&arrivals->called, target);
		else
			suspect(arrivals, target, address + 4, SUSPECT_BRANCH);
	} else if (left <= JUMP_SIZE) {
		return;
	} else if (class == BYTE_ESCAPE && (bytes[1] & 0xf0) == 0x80) {
		suspect(arrivals, x86_follow(address + 2, bytes + 2), address + 5, SUSPECT_BRANCH);
	} else if (class == BYTE_LEA && (bytes[1] & 0xc7) == 0x05) {
		uint64_t target = x86_follow(address + 2, bytes + 2);

		if (bitmap_has(&arrivals->entries, target))
			return;
		suspect(arrivals, target, address + 5, SUSPECT_LEA);
		note_table(arrivals, target, true);
	} else if (class == BYTE_INDIRECT && (bytes[1] & 0xc7) == 0xc5) {
		/* jmp *table(,%reg,8), from its ModRM byte on */
		note_table(arrivals, (uint32_t)x86_read_i32(bytes + 2), false);
	}
}

/* Lists a block's interesting bytes first, with no branch, since they come unpredictably. */
static void scan_block(struct arrivals *arrivals, const struct elf_section *section, size_t from,
		       size_t to)
{
	const struct elf_symbols *symbols = arrivals->reader->module->symbols;
	const struct elf_function *last = &VEC_LAST(&symbols->functions);
	const uint8_t *bytes = section->bytes + from;
	uint16_t offsets[4096] = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < to - from; i++) {
		offsets[count] = (uint16_t)i;
		count += byte_classes[bytes[i]] != BYTE_PLAIN;
	}
	for (size_t i = 0; i < count; i++) {
		uint64_t address = section->address + from + offsets[i];

		while (arrivals->current != last && arrivals->current[1].address <= address)
			arrivals->current++;
		scan_byte(arrivals, bytes + offsets[i], section->size - from - offsets[i], address);
	}
}

static void scan_section(struct arrivals *arrivals, const struct elf_section *section)
{
	const struct elf_symbols *symbols = arrivals->reader->module->symbols;
	const struct elf_function *first = LAST_UP_TO(&symbols->functions, section->address);
	const size_t block_size = 4096;

	arrivals->current = first ? first : symbols->functions.items;
	for (size_t from = 0; from < section->size; from += block_size) {
		scan_block(arrivals, section, from, MIN(from + block_size, section->size));
		if (from && from % PROGRESS_STEP == 0)
			arrivals->request->report_progress(arrivals->request,
							   SCAN_SHARE * (double)from /
								   (double)section->size);
	}
}

struct arrivals *x86_arrivals_scan(struct x86_reader *reader,
				   const struct prologue_request *request)
{
	const struct elf_file *file = reader->module->file;
	struct arrivals *arrivals = NEW(struct arrivals);

	arrivals->reader = reader;
	arrivals->request = request;
	watch_functions(arrivals);
	VEC_FOR_EACH (section, &file->sections) {
		if (x86_is_scanned(file, section))
			scan_section(arrivals, section);
	}
	for (size_t i = 0; file->type == ET_EXEC && i < request->functions.count; i++)
		scan_immediates(arrivals, request->functions.items[i]);
	follow_tables(arrivals);
	VEC_FOR_EACH (target, &request->indirect_targets) {
		if (!bitmap_has(&arrivals->entries, *target))
			suspect(arrivals, *target, 0, SUSPECT_CERTAIN);
	}
	SORT_BY_ADDRESS(&arrivals->suspects);
	return arrivals;
}

void x86_arrivals_free(struct arrivals *arrivals)
{
	free(arrivals->watched.bits);
	free(arrivals->entries.bits);
	free(arrivals->called.bits);
	VEC_FREE(&arrivals->suspects);
	VEC_FREE(&arrivals->tables);
	free(arrivals);
}

/* The padding between functions may look like a branch: 0f 1f 84 00, or its tail with the next. */
static bool is_in_padding(struct arrivals *arrivals, uint64_t address)
{
	const struct elf_function *before =
		LAST_UP_TO(&arrivals->reader->module->symbols->functions, address);
	struct x86_instruction instruction;

	if (!before || address - before->address < before->size)
		return false;
	for (uint64_t at = before->address + before->size; at <= address;
	     at = x86_end(&instruction)) {
		if (!x86_decode(arrivals->reader->decoder, at, &instruction) ||
		    !instruction.is_padding)
			return false;
	}
	return true;
}

/* Gives false if the suspect is only bytes that look like an instruction. */
static bool confirm(struct arrivals *arrivals, const struct suspect *suspect, struct arrival *out)
{
	struct x86_instruction *branch = &out->branch;

	*out = (struct arrival){ .target = suspect->target, .kind = ARRIVAL_INDIRECT };
	if (suspect->kind == SUSPECT_CERTAIN)
		return true;
	if (!x86_instruction_over(arrivals->reader, suspect->last_byte, branch))
		return !is_in_padding(arrivals, suspect->last_byte);
	if (x86_end(branch) != suspect->last_byte + 1 || x86_target(branch) != suspect->target)
		return false;
	if (suspect->kind == SUSPECT_LEA)
		return branch->is_lea;
	out->kind = x86_is_call(branch) ? ARRIVAL_CALL : ARRIVAL_BRANCH;
	return x86_is_direct_branch(branch);
}

static bool is_from_outside(const struct suspect *suspect, const struct elf_function *function)
{
	return suspect->kind == SUSPECT_BRANCH &&
	       suspect->last_byte - function->address >= function->size;
}

void x86_arrivals_in(struct arrivals *arrivals, const struct elf_function *function, uint64_t start,
		     uint64_t end, arrival_vec *out)
{
	out->count = 0;
	for (size_t i = COUNT_BELOW(&arrivals->suspects, start);
	     i < arrivals->suspects.count && arrivals->suspects.items[i].target < end; i++) {
		const struct suspect *suspect = &arrivals->suspects.items[i];
		struct arrival arrival;

		if (suspect->target == function->address && is_from_outside(suspect, function))
			continue;
		if (confirm(arrivals, suspect, &arrival))
			VEC_PUSH(out, arrival);
	}
}

bool x86_is_called(const struct arrivals *arrivals, const struct elf_function *function)
{
	return bitmap_has(&arrivals->called, function->address);
}

bool x86_is_branched_to(struct arrivals *arrivals, const struct elf_function *function)
{
	for (size_t i = COUNT_BELOW(&arrivals->suspects, function->address);
	     i < arrivals->suspects.count &&
	     arrivals->suspects.items[i].target == function->address;
	     i++) {
		const struct suspect *suspect = &arrivals->suspects.items[i];
		struct arrival arrival;

		if (is_from_outside(suspect, function) && confirm(arrivals, suspect, &arrival) &&
		    arrival.kind == ARRIVAL_BRANCH && arrival.branch.flow != X86_FLOW_JUMP)
			return true;
	}
	return false;
}
