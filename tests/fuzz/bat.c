/* Any bytes given as a BAT note are refused, or give fragments whose entries can be searched. */
#include "utils/elf/llvm/bat.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(bat_free) struct bat *bat = NULL;
	AUTO(error_free) struct error *error = bat_decode(bytes, size, &bat);

	if (error)
		return 0;
	VEC_FOR_EACH (fragment, &bat->fragments) {
		if (!bat_fragment_at(bat, fragment->hot_address))
			abort();
		VEC_FOR_EACH (entry, &fragment->entries)
			if (bat_starts_input_block(entry) &&
			    entry->block_index >= fragment->block_count)
				abort();
	}
	return 0;
}
