#include "arch/x86_64/sweep.h"

/* Most of a small module's time would go to the page faults of a large memo. */
#define SMALL_MODULE (2 * MIB)
#define SMALL_MEMO_BITS 15
#define LARGE_MEMO_BITS 17
#define LONGEST_KEY 7 /* bytes; the eighth holds their number */
#define LOOKAHEAD 32 /* bytes that finding a head may read */
#define LIVENESS_STEPS 24

#define PREFIX_VEX3 0xc4
#define PREFIX_VEX2 0xc5
#define PREFIX_EVEX 0x62
#define PREFIX_ADDRESS_SIZE 0x67
#define ESCAPE 0x0f

enum opcode_map { MAP_PLAIN, MAP_0F, MAP_0F38, MAP_0F3A, MAP_APX, MAP_HALF, MAP_HALF2 };

/* For the flags that `inc` changes, which are all but the carry. */
enum flag_use { FLAGS_KEPT, FLAGS_READ, FLAGS_SET };

struct opcode {
	const uint8_t *at;
	unsigned map;
	bool is_vector; /* has a VEX or EVEX prefix */
};

/* What all instructions with one head share. */
struct shape {
	uint64_t key;
	uint8_t size;
	uint8_t flow;
	uint8_t base;
	uint8_t modrm_offset;
	uint8_t flag_use;
	bool is_padding;
	bool is_lea;
};

struct x86_sweeper {
	const struct elf_file *file;
	const struct elf_segment *segment; /* of the last instruction */
	struct x86_decoder *decoder;
	unsigned memo_bits;
	struct shape memo[];
};

struct x86_sweeper *x86_sweeper_new(const struct elf_file *file)
{
	unsigned bits = file->end - file->start < SMALL_MODULE ? SMALL_MEMO_BITS : LARGE_MEMO_BITS;
	struct x86_sweeper *sweeper =
		allocate_zeroed(1, sizeof(*sweeper) + (sizeof(struct shape) << bits));

	sweeper->memo_bits = bits;
	sweeper->file = file;
	sweeper->decoder = x86_decoder_new(file);
	return sweeper;
}

void x86_sweeper_free(struct x86_sweeper *sweeper)
{
	x86_decoder_free(sweeper->decoder);
	free(sweeper);
}

struct x86_decoder *x86_sweeper_decoder(const struct x86_sweeper *sweeper)
{
	return sweeper->decoder;
}

static struct opcode find_opcode(const uint8_t *bytes)
{
	static const bool is_prefix[256] = {
		[0x26] = true, [0x2e] = true,	       [0x36] = true,
		[0x3e] = true, [0x40 ... 0x4f] = true, [0x64 ... 0x67] = true,
		[0xf0] = true, [0xf2] = true,	       [0xf3] = true,
	};
	const uint8_t *at = bytes;

	while (is_prefix[*at] && at < bytes + MAX_INSTRUCTION_SIZE)
		at++;
	switch (*at) {
	case PREFIX_VEX2:
		return (struct opcode){ at + 2, MAP_0F, true };
	case PREFIX_VEX3:
		return (struct opcode){ at + 3, at[1] & 0x1f, true };
	case PREFIX_EVEX:
		return (struct opcode){ at + 4, at[1] & 7, true };
	case ESCAPE:
		if (at[1] == 0x38 || at[1] == 0x3a)
			return (struct opcode){ at + 2, at[1] == 0x38 ? MAP_0F38 : MAP_0F3A,
						false };
		return (struct opcode){ at + 1, MAP_0F, false };
	default:
		return (struct opcode){ at, MAP_PLAIN, false };
	}
}

static bool has_sib(uint8_t modrm)
{
	return modrm < 0xc0 && (modrm & 7) == 4;
}

/*
 * A head that is too long only wastes the memo, so just the commonest opcodes with no ModRM are
 * known.
 */
static const uint8_t *end_of_head(struct opcode opcode)
{
	static const bool lacks_modrm[256] = {
		[0x50 ... 0x5f] = true, [0x70 ... 0x7f] = true, [0x90] = true,
		[0xb8 ... 0xbf] = true, [0xc3] = true,		[0xcc] = true,
		[0xe8 ... 0xeb] = true,
	};
	bool is_long_conditional = opcode.map == MAP_0F && (*opcode.at & 0xf0) == 0x80;

	if (!opcode.is_vector &&
	    (opcode.map == MAP_PLAIN ? lacks_modrm[*opcode.at] : is_long_conditional))
		return opcode.at + 1;
	return opcode.at + 2 + has_sib(opcode.at[1]);
}

static enum flag_use plain_flag_use(uint8_t code, uint8_t modrm)
{
	unsigned operation = modrm >> 3 & 7;

	switch (code) {
	case 0x00 ... 0x3f: /* add, or, adc, sbb, and, sub, xor, cmp */
	case 0x80 ... 0x85: /* the same with a constant; test */
	case 0xa8 ... 0xa9:
		return FLAGS_SET;
	case 0xf6 ... 0xf7: /* test, neg */
		return operation == 0 || operation == 3 ? FLAGS_SET : FLAGS_KEPT;
	case 0xfe ... 0xff: /* inc, dec */
		return operation <= 1 ? FLAGS_SET : FLAGS_KEPT;
	case 0x9c: /* pushf */
	case 0x9f: /* lahf */
		return FLAGS_READ;
	case 0xda ... 0xdb: /* fcmov */
		return (modrm & 0xe0) == 0xc0 ? FLAGS_READ : FLAGS_KEPT;
	default:
		return FLAGS_KEPT;
	}
}

/* An instruction that sets only some flags, or only sometimes, counts as keeping them. */
static enum flag_use flag_use_of(struct opcode opcode)
{
	uint8_t code = *opcode.at;

	if (opcode.is_vector)
		return FLAGS_KEPT;
	if (opcode.map == MAP_PLAIN)
		return plain_flag_use(code, opcode.at[1]);
	if (opcode.map == MAP_0F && (code == 0x2e || code == 0x2f))
		return FLAGS_SET; /* ucomisd and its kin */
	if (opcode.map == MAP_0F && ((code & 0xf0) == 0x40 || (code & 0xf0) == 0x90))
		return FLAGS_READ; /* cmov, set */
	return opcode.map == MAP_0F38 && code == 0xf6 ? FLAGS_READ /* adox */ : FLAGS_KEPT;
}

/*
 * capstone lacks the newer instructions, but none of them branches and their lengths are regular.
 */
static bool shape_regular(const uint8_t *bytes, struct opcode opcode, struct shape *shape)
{
	uint8_t code = opcode.at[0], modrm = opcode.at[1];
	unsigned mode = modrm >> 6, base = (has_sib(modrm) ? opcode.at[2] : modrm) & 7;
	bool has_constant = opcode.map == MAP_0F3A ||
			    (opcode.map == MAP_0F && ((code & 0xfc) == 0x70 || code == 0xc2 ||
						      (code >= 0xc4 && code <= 0xc6)));
	unsigned displacement_size = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;

	shape->modrm_offset = (uint8_t)(opcode.at + 1 - bytes);
	shape->size = shape->modrm_offset;
	if (opcode.map != MAP_0F || code != 0x77) { /* vzeroupper has no operands */
		shape->size += 1 + has_sib(modrm) + displacement_size + has_constant;
		shape->base = (modrm & 0xc7) == 5 ? X86_BASE_RIP : X86_BASE_OTHER;
	}
	return opcode.map != MAP_PLAIN && opcode.map != MAP_APX && opcode.map <= MAP_HALF2 &&
	       !memchr(bytes, PREFIX_ADDRESS_SIZE,
		       opcode.is_vector ? 1 : (size_t)(opcode.at - bytes));
}

/* Where shadow stacks, GFNI and others were added. */
static bool is_extension(struct opcode opcode)
{
	if (opcode.map == MAP_0F)
		return *opcode.at == 0x1c || *opcode.at == 0x1e || *opcode.at == 0xae;
	return opcode.map != MAP_PLAIN;
}

static bool shape_afresh(struct x86_sweeper *sweeper, uint64_t address, const uint8_t *bytes,
			 struct opcode opcode, struct shape *shape)
{
	struct x86_instruction decoded;

	*shape = (struct shape){ .flag_use = flag_use_of(opcode) };
	if (opcode.is_vector)
		return shape_regular(bytes, opcode, shape);
	/* AMD's XOP, which shares its first byte with pop, has a longer head. */
	if (opcode.map == MAP_PLAIN && opcode.at[0] == 0x8f && (opcode.at[1] & 0x38))
		return false;
	if (!x86_decode(sweeper->decoder, address, &decoded))
		return is_extension(opcode) && shape_regular(bytes, opcode, shape);
	shape->size = decoded.size;
	shape->flow = decoded.flow;
	shape->base = decoded.base;
	shape->modrm_offset = (uint8_t)(opcode.at + 1 - bytes);
	shape->is_padding = decoded.is_padding;
	shape->is_lea = decoded.is_lea;
	return true;
}

/* Valid until the next call; NULL if the bytes hold no instruction. */
static const struct shape *find_shape(struct x86_sweeper *sweeper, uint64_t address,
				      const uint8_t *bytes)
{
	struct opcode opcode = find_opcode(bytes);
	uint64_t head_size = (uint64_t)(end_of_head(opcode) - bytes), key = 0;

	if (head_size <= LONGEST_KEY) {
		memcpy(&key, bytes, sizeof(key));
		key = key << (64 - 8 * head_size) | head_size;
	}

	struct shape *known = &sweeper->memo[((key ^ key >> 32) * 0x9e3779b97f4a7c15ULL) >>
					     (64 - sweeper->memo_bits)];

	if (!key || known->key != key) {
		if (!shape_afresh(sweeper, address, bytes, opcode, known))
			return NULL;
		known->key = key;
	}
	return known;
}

static bool sweep(struct x86_sweeper *sweeper, uint64_t address, struct x86_instruction *out,
		  enum flag_use *flag_use)
{
	const struct elf_segment *segment = sweeper->segment;

	if (!segment || address - segment->address >= segment->file_size) {
		segment = elf_file_segment_at(sweeper->file, address);
		if (!segment || !(segment->flags & PF_X))
			return false;
		sweeper->segment = segment;
	}

	uint64_t offset = address - segment->address, left = segment->file_size - offset;
	const uint8_t *bytes = sweeper->file->bytes + segment->offset + offset, *head = bytes;
	uint8_t padded[LOOKAHEAD];

	if (left < LOOKAHEAD)
		head = memcpy(memset(padded, 0, sizeof(padded)), bytes, left);

	const struct shape *shape = find_shape(sweeper, address, head);

	if (!shape || shape->size > left)
		return false;
	*out = (struct x86_instruction){ .address = address,
					 .bytes = bytes,
					 .size = shape->size,
					 .flow = shape->flow,
					 .base = shape->base,
					 .modrm_offset = shape->modrm_offset,
					 .is_padding = shape->is_padding,
					 .is_lea = shape->is_lea };
	if (x86_is_direct_branch(out))
		out->displacement = x86_is_short_branch(out) ?
					    (int8_t)bytes[out->size - 1] :
					    x86_read_i32(bytes + out->size - sizeof(int32_t));
	else if (out->base == X86_BASE_RIP)
		out->displacement = x86_read_i32(bytes + out->modrm_offset + 1);
	*flag_use = shape->flag_use;
	return true;
}

bool x86_sweep(struct x86_sweeper *sweeper, uint64_t address, struct x86_instruction *out)
{
	enum flag_use flag_use;

	return sweep(sweeper, address, out, &flag_use);
}

bool x86_reads_flags(const struct x86_instruction *instruction)
{
	struct opcode opcode = find_opcode(instruction->bytes);
	uint8_t code = opcode.map == MAP_PLAIN ? *opcode.at : 0;
	/* adc, sbb and cmc, of which the table says nothing, since `inc` leaves the carry. */
	bool reads_carry = (code & 0xfc) == 0x80 ? (opcode.at[1] & 0x30) == 0x10 :
						   (code & 0xf0) == 0x10 || code == 0xf5;

	return instruction->flow == X86_FLOW_CONDITIONAL || reads_carry ||
	       flag_use_of(opcode) == FLAGS_READ;
}

/* The ABI passes no flags to a function. Assembly code does return them, so a return reads them. */
bool x86_flags_are_live(struct x86_sweeper *sweeper, uint64_t address)
{
	struct x86_instruction instruction;
	enum flag_use use;

	for (int step = 0; step < LIVENESS_STEPS && sweep(sweeper, address, &instruction, &use);
	     step++) {
		if (use != FLAGS_KEPT || x86_is_call(&instruction))
			return use == FLAGS_READ;
		if (instruction.flow != X86_FLOW_NEXT && instruction.flow != X86_FLOW_JUMP)
			break;
		address = instruction.flow == X86_FLOW_JUMP ? x86_target(&instruction) :
							      x86_end(&instruction);
	}
	return true;
}
