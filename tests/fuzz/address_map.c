/* Any bytes given as an address map are refused, or give sorted blocks, fewer than the bytes. */
#include "utils/elf/llvm/address_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	for (unsigned word_size = 4; word_size <= 8; word_size += 4) {
		AUTO_VEC mapped_block_vec blocks = { 0 };
		AUTO(error_free)
		struct error *error = address_map_decode(bytes, size, word_size, &blocks);

		if (blocks.count > size)
			abort();
		for (size_t i = 1; !error && i < blocks.count; i++)
			if (blocks.items[i - 1].address > blocks.items[i].address)
				abort();
	}
	return 0;
}
