#include "libmcount/patching/protection.h"

#include <sys/mman.h>

#include "libmcount/surroundings.h"

long protect_segments(const struct module *module, unsigned flag, int extra)
{
	for (size_t i = 0; i < module->header_count; i++) {
		const ElfW(Phdr) *header = &module->headers[i];
		uintptr_t address = module->bias + header->p_vaddr;
		uintptr_t start = ALIGN_DOWN(address, page_size);

		if (header->p_type != PT_LOAD || !(header->p_flags & flag) ||
		    (header->p_flags & PF_W))
			continue;
		long result = SYSCALL(mprotect, start, address + header->p_memsz - start,
				      PROT_READ | (header->p_flags & PF_X ? PROT_EXEC : 0) | extra);

		if (result)
			return result;
	}
	return 0;
}

void protection_write_word(const struct module *module, void *address, uintptr_t value)
{
	if (!protect_segments(module, PF_R, PROT_WRITE))
		memcpy(address, &value, sizeof(value));
	protect_segments(module, PF_R, 0);
}
