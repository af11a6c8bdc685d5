/* The corners of LLVM's sections that a small compiled program does not reach. */
#include <criterion/criterion.h>

#include "utils/base/bytes.h"
#include "utils/elf/llvm/address_map.h"
#include "utils/elf/llvm/bat.h"
#include "utils/elf/llvm/probes.h"

#define QUAD(low, high) low, high, 0, 0, 0, 0, 0, 0

static void assert_refused(struct error *error, const char *words)
{
	cr_assert_not_null(error);
	cr_assert_not_null(strstr(error->message, words), "%s", error->message);
	error_free(error);
}

/* One function in two ranges, the second at the lower address. */
static const uint8_t split_function[] = {
	2, 8, 2, QUAD(0, 0x20), 2, 0, 0, 5, 8, 3, 11, 7, 1, QUAD(0, 0x10), 1, 1, 0, 9, 4,
};

Test(address_map, ranges_and_gaps_give_addresses)
{
	AUTO_VEC mapped_block_vec blocks = { 0 };

	cr_assert_null(address_map_decode(split_function, sizeof(split_function), 8, &blocks));
	cr_assert_eq(blocks.count, 3);
	cr_assert(blocks.items[0].id == 1 && blocks.items[0].address == 0x1000 &&
		  blocks.items[0].function == 0x2000 &&
		  blocks.items[0].flags == MAPPED_LANDING_PAD);
	cr_assert(blocks.items[2].id == 3 && blocks.items[2].address == 0x2010 &&
		  blocks.items[2].size == 7);
}

Test(address_map, damage_and_unknown_features_are_refused)
{
	AUTO_VEC mapped_block_vec blocks = { 0 };

	for (size_t size = 1; size < sizeof(split_function); size++)
		assert_refused(address_map_decode(split_function, size, 8, &blocks), "damaged");
	assert_refused(address_map_decode((uint8_t[]){ 5, 0, 1 }, 3, 8, &blocks), "features 0x100");
	assert_refused(address_map_decode((uint8_t[]){ 2, 0x11 }, 2, 8, &blocks), "no blocks");
	assert_refused(address_map_decode((uint8_t[]){ 6, 0, 0 }, 3, 8, &blocks), "version 6");
}

Test(address_map, versions_mix_in_one_section)
{
	/* clang-format off */
	static const uint8_t functions[] = {
		/* Calls end 5 and 9 bytes into the first block, and 2 more bytes follow. */
		3, 0x20, QUAD(0, 0x10), 2,  0, 0, 2, 5, 4, 2, 8,  1, 3, 0, 6, 1,
		/* A hash, then an entry count, a frequency and a successor, with post-link counts. */
		5, 0xe7, 0, QUAD(0, 0x20), 1,  0, 0, 1, 5, 1, 1, QUAD(0xaa, 0xbb),  9, 7, 7, 1, 0, 4, 4,
		4, 0x40, QUAD(0, 0x30), 1,  0, 0, 3, 1, QUAD(0xcc, 0xdd),
	};
	/* clang-format on */
	static const struct mapped_block wanted[] = {
		{ 0x1000, 0x1000, 11, 0, MAPPED_FALLS_THROUGH },
		{ 0x100e, 0x1000, 6, 1, MAPPED_RETURNS },
		{ 0x2000, 0x2000, 6, 0, MAPPED_RETURNS },
		{ 0x3000, 0x3000, 3, 0, MAPPED_RETURNS },
	};
	AUTO_VEC mapped_block_vec blocks = { 0 };

	cr_assert_null(address_map_decode(functions, sizeof(functions), 8, &blocks));
	cr_assert_eq(blocks.count, COUNT_OF(wanted));
	for (size_t i = 0; i < blocks.count; i++) {
		const struct mapped_block *block = &blocks.items[i];

		cr_assert(block->address == wanted[i].address && block->size == wanted[i].size &&
				  block->function == wanted[i].function &&
				  block->id == wanted[i].id && block->flags == wanted[i].flags,
			  "block %zu", i);
	}
}

static byte_vec bat_note(uint32_t type, size_t extra_bytes)
{
	static const uint8_t body[] = {
		/* A hot part at 0x40 with 3 blocks: two entries that did not move, then block 2. */
		1,
		0x40,
		QUAD(0xf, 0),
		3,
		0,
		4,
		2,
		2,
		0,
		QUAD(0xa, 0),
		0,
		4,
		2,
		0x37,
		QUAD(0xc, 0),
		2,
		/* Then block 1, a step back of 16 bytes and of one wrapped index. */
		8,
		0x60,
		QUAD(0xb, 0),
		0xff,
		0xff,
		0xff,
		0xff,
		0xff,
		0xff,
		0xff,
		0xff,
		0xff,
		1,
		/* Its cold part: one block that BOLT added, at input offset 0x24. */
		1,
		0x32,
		0,
		0x24,
		1,
		1,
		0,
		0,
		QUAD(0, 0),
		0,
	};
	byte_vec note = { 0 };

	bytes_put_fixed(&note, sizeof("BOLT"), 4);
	bytes_put_fixed(&note, sizeof(body) + extra_bytes, 4);
	bytes_put_fixed(&note, type, 4);
	VEC_APPEND(&note, "BOLT\0\0\0", 8);
	VEC_APPEND(&note, body, sizeof(body));
	VEC_RESIZE(&note, note.count + extra_bytes);
	return note;
}

Test(bat, entries_lead_to_input_offsets)
{
	AUTO_VEC byte_vec note = bat_note(1, 0);
	AUTO(bat_free) struct bat *bat = NULL;

	cr_assert_null(bat_decode(note.items, note.count, &bat));

	const struct bat_entry *hot = bat_fragment_at(bat, 0x40)->entries.items;
	const struct bat_fragment *cold = bat_fragment_at(bat, 0x80);

	cr_assert(hot[1].is_branch && hot[1].input_offset == 4);
	cr_assert(hot[2].address == 0x46 && hot[2].input_offset == 0x20 && hot[2].block_index == 2);
	cr_assert(hot[3].input_offset == 0x10 && hot[3].block_index == 1 &&
		  hot[3].block_hash == 0xb);
	cr_assert(cold->hot_address == 0x40 && cold->function_hash == 0xf);
	cr_assert_eq(cold->entries.items[0].input_offset, 0x24);
	cr_assert_not(bat_starts_input_block(cold->entries.items));
}

Test(bat, another_encoding_is_refused)
{
	AUTO_VEC byte_vec other_type = bat_note(2, 0), longer = bat_note(1, 1);
	struct bat *bat;

	assert_refused(bat_decode(other_type.items, other_type.count, &bat), "unknown type 2");
	assert_refused(bat_decode(longer.items, longer.count, &bat), "unknown version");
}

Test(probes, a_guid_is_the_start_of_the_md5)
{
	cr_assert_eq(probe_guid("abc"), 0xb04fd23c98500190);
}

Test(probes, addresses_chain_through_inlinees_and_restart_at_a_split_part)
{
	static const uint8_t descriptors[] = { QUAD(1, 0), QUAD(7, 0), 1, 'f',
					       QUAD(2, 0), QUAD(8, 0), 1, 'g' };
	static const uint8_t records[] = {
		/* f has probe 1, and g inlined at its probe 5, with a call 2 bytes back. */
		QUAD(1, 0),
		1,
		1,
		1,
		0x80,
		6,
		5,
		QUAD(2, 0),
		1,
		0,
		3,
		0x82,
		0x7e,
		/* Its cold part, and a part that the linker discarded. */
		QUAD(1, 0),
		2,
		0,
		0,
		0x20,
		QUAD(3, 0),
		2,
		0x80,
		1,
		QUAD(1, 0),
		2,
		0,
		0,
		0x20,
		QUAD(4, 0),
		4,
		0x80,
		1,
	};
	AUTO_MAP struct map addresses = { 0 };
	struct probe_table table = { 0 };

	*map_at(&addresses, 1) = 0x100;
	*map_at(&addresses, 3) = 0x900;
	cr_assert_null(probe_decode_descriptors(descriptors, sizeof(descriptors), &table));
	cr_assert_null(probe_decode(records, sizeof(records), &addresses, &table));
	cr_assert_eq(table.probes.count, 3);

	const struct probe *probes = table.probes.items;

	cr_assert(probes[0].address == 0x104 && probes[0].is_call &&
		  table.frames.items[probes[0].frame].call_index == 5);
	cr_assert(probes[1].address == 0x106 && probes[1].index == 1);
	cr_assert(probes[2].address == 0x901 && probes[2].index == 2);
	assert_refused(probe_decode(records, 20, &addresses, &table), ".pseudo_probe is damaged");
	probe_table_free(&table);
}
