/* Makes the files of page/ into strings of the tool, through the assembler. */
#pragma once

#define PAGE_FILE(name) ".incbin \"utils/view/page/" name "\"\n.byte 10\n"
#define EMBED(symbol, files) \
	extern const char symbol[]; \
	__asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n.popsection")
