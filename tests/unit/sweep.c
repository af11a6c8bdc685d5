/* The two quick decoders, against the one that asks capstone. */
#include "arch/x86_64/sweep.h"

#include <criterion/criterion.h>

#include "arch/x86_64/skim.h"

#define CODE_ADDRESS 0x1000
#define RANDOM_BYTES 200000

struct code {
	struct elf_segment segment;
	struct elf_file file;
};

static const struct elf_file *file_of(struct code *code, const void *bytes, size_t size)
{
	code->segment = (struct elf_segment){ CODE_ADDRESS, 0, size, PT_LOAD, PF_X };
	code->file = (struct elf_file){ .bytes = bytes,
					.size = size,
					.segments = { &code->segment, 1, 1 } };
	return &code->file;
}

static bool starts_with_prefix(const uint8_t *bytes)
{
	static const uint8_t prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0x62, 0x64, 0x65, 0x66,
					    0x67, 0x8f, 0xc4, 0xc5, 0xf0, 0xf2, 0xf3 };

	return memchr(prefixes, bytes[0], sizeof(prefixes)) || (bytes[0] & 0xf0) == 0x40;
}

/* Some bytes are common, so that heads repeat with different tails. */
static uint8_t *random_code(unsigned seed)
{
	uint8_t *bytes = NEW_ARRAY(uint8_t, RANDOM_BYTES);

	for (size_t i = 0; i < RANDOM_BYTES; i++)
		bytes[i] = rand_r(&seed) % 3 ?
				   (uint8_t)rand_r(&seed) :
				   (uint8_t) "\x48\x0f\x05\x24\x66\xff"[rand_r(&seed) % 6];
	return bytes;
}

Test(sweep, agrees_with_capstone)
{
	AUTO_FREE uint8_t *bytes = random_code(1);
	unsigned compared = 0;
	struct code code;
	const struct elf_file *file = file_of(&code, bytes, RANDOM_BYTES);
	AUTO(x86_decoder_free) struct x86_decoder *decoder = x86_decoder_new(file);
	struct x86_sweeper *sweeper = x86_sweeper_new(file);

	for (uint64_t i = 0; i + 1 < RANDOM_BYTES; i++) {
		const uint8_t *opcode = bytes + i + (bytes[i] == 0x48);
		struct x86_instruction swept, decoded;

		if (starts_with_prefix(opcode) || !x86_decode(decoder, CODE_ADDRESS + i, &decoded))
			continue;

		bool is_relative = x86_is_direct_branch(&decoded) || decoded.base == X86_BASE_RIP;

		if (!x86_sweep(sweeper, CODE_ADDRESS + i, &swept) || swept.size != decoded.size ||
		    swept.flow != decoded.flow ||
		    (is_relative && x86_target(&swept) != x86_target(&decoded)))
			cr_assert_fail("at offset %zu: %02x %02x", (size_t)i, bytes[i],
				       bytes[i + 1]);
		compared++;
	}
	cr_assert_gt(compared, RANDOM_BYTES / 2);
	x86_sweeper_free(sweeper);
}

Test(skim, agrees_with_capstone)
{
	AUTO_FREE uint8_t *bytes = random_code(2);
	unsigned compared = 0;
	struct code code;
	struct x86_skimmer skimmer = { .file = file_of(&code, bytes, RANDOM_BYTES) };
	AUTO(x86_decoder_free) struct x86_decoder *decoder = x86_decoder_new(skimmer.file);

	for (uint64_t i = 0; i + 2 < RANDOM_BYTES; i++) {
		const uint8_t *rex = bytes + i + (bytes[i] == 0x66), *opcode = rex + (*rex == 0x48);
		struct x86_instruction skimmed, decoded;

		/* Intel and AMD disagree on the size of a branch with the operand-size prefix. */
		if (starts_with_prefix(opcode) ||
		    !x86_decode(decoder, CODE_ADDRESS + i, &decoded) ||
		    (bytes[i] == 0x66 && decoded.flow != X86_FLOW_NEXT))
			continue;

		bool is_relative = x86_is_direct_branch(&decoded) || decoded.base == X86_BASE_RIP;

		if (!x86_skim(&skimmer, CODE_ADDRESS + i, &skimmed) ||
		    skimmed.size != decoded.size || skimmed.flow != decoded.flow ||
		    (is_relative && !decoded.is_padding &&
		     x86_target(&skimmed) != x86_target(&decoded)))
			cr_assert_fail("at offset %zu: %02x %02x %02x", (size_t)i, bytes[i],
				       bytes[i + 1], bytes[i + 2]);
		compared++;
	}
	cr_assert_gt(compared, RANDOM_BYTES / 2);
	x86_skimmer_close(&skimmer);
}

#define BYTES(text) text, sizeof(text) - 1

Test(sweep, knows_the_lengths_that_capstone_does_not)
{
	static const struct {
		const char *bytes;
		size_t size;
		int32_t relative;
	} cases[] = {
		{ BYTES("\xc5\xf8\x77"), 0 }, /* vzeroupper */
		{ BYTES("\xc4\xe1\xfb\x93\xc1"), 0 }, /* kmovq %k1,%rax */
		{ BYTES("\xc5\xfd\x70\x05\x44\x00\x00\x00\x1b"),
		  0x44 }, /* vpshufd $27,0x44(%rip),%ymm0 */
		{ BYTES("\x62\xf3\x7d\x48\x25\x44\x24\x01\xfe"),
		  0 }, /* vpternlogd $254,64(%rsp),... */
		{ BYTES("\x62\xf2\x7d\x48\x50\x0d\x08\x00\x00\x00"), 8 }, /* vpdpbusd 8(%rip),... */
		{ BYTES("\x66\x0f\x3a\xce\xc1\x03"), 0 }, /* gf2p8affineqb $3,%xmm1,%xmm0 */
		{ BYTES("\xf3\x48\x0f\x1e\xc8"), 0 }, /* rdsspq %rax */
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct code code;
		struct x86_sweeper *sweeper =
			x86_sweeper_new(file_of(&code, cases[i].bytes, cases[i].size));
		struct x86_instruction swept;

		cr_assert(x86_sweep(sweeper, CODE_ADDRESS, &swept), "case %zu", i);
		cr_assert(swept.size == cases[i].size && swept.displacement == cases[i].relative,
			  "case %zu", i);
		x86_sweeper_free(sweeper);
	}
}

Test(sweep, flags_are_live_until_all_are_set)
{
	static const struct {
		const char *bytes;
		size_t size;
		bool are_live;
	} cases[] = {
		{ BYTES("\x48\x89\xc7\x85\xc0\x74\x00"), false }, /* mov; test; je */
		{ BYTES("\x48\x89\xc7\x74\x00\x85\xc0"), true }, /* mov; je; test */
		{ BYTES("\xd3\xe0\x0f\x94\xc0\x85\xc0"), true }, /* shl %cl, perhaps by 0; sete */
		{ BYTES("\xeb\x02\x85\xc0\x0f\x44\xc1\x85\xc0"),
		  true }, /* jmp over a test; cmove */
		{ BYTES("\xf3\x0f\x38\xf6\xc1\x85\xc0"), true }, /* adox */
		{ BYTES("\xff\xd0"), false }, /* call */
		{ BYTES("\xc3"), true },
		{ BYTES("\xeb\xfe"), true }, /* a loop without end */
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct code code;
		struct x86_sweeper *sweeper =
			x86_sweeper_new(file_of(&code, cases[i].bytes, cases[i].size));

		cr_assert_eq(x86_flags_are_live(sweeper, CODE_ADDRESS), cases[i].are_live,
			     "case %zu", i);
		x86_sweeper_free(sweeper);
	}
}
