/*
 * The reader of uftrace.data. Each step of the input adds to one file of a small, valid recording.
 */
#include <stdio.h>

#include "tests/fuzz/trace_support.h"

#define CONTENT(literal) literal, sizeof(literal) - 1
#define EIGHT_ZEROES "\0\0\0\0\0\0\0\0"

static const struct {
	const char *name;
	const char *start;
	size_t size;
} files[] = {
	{ "1.dat", CONTENT("") },
	{ "2.dat", CONTENT("") },
	{ "perf-cpu0.dat", CONTENT("") },
	{ "info",
	  CONTENT("Ftrace!\0\4\0\0\0\50\0\1\2\40\0\0\0\0\0\0\0" EIGHT_ZEROES EIGHT_ZEROES
		  "argspec:lines=3\nargauto:fork@arg1/e:e,arg2/p\nenumauto:enum e {A,B=4};\n"
		  "argspec:f@arg1/s,fparg1/80") },
	{ "task.txt", CONTENT("SESS timestamp=0.1 pid=1 sid=1 exename=\"/p\"\n"
			      "TASK timestamp=0.2 tid=1 pid=1\nFORK timestamp=0.9 pid=2 ppid=1\n"
			      "DLOP timestamp=0.20 tid=1 sid=1 base=80 libname=\"/q/p\"\n"
			      "SESS timestamp=0.99 pid=2 sid=1 exename=\"/p\"\n") },
	{ "sid-0000000000000001.map", CONTENT("10-80 r-xp 0 0:0 0 /p build-id:ab\n") },
	{ "p.sym", CONTENT("00 P fork\n10 P f\n20 T f\n30 T g\n40 ? end\n") },
	{ "p.dbg", CONTENT("F: 30 g\nL: 1 g.c\nR: @retval/f32\nA: @arg1/t8:P,arg2/c") },
};

/* Makes a well-formed record of each three bytes, where chance alone would seldom. */
static void put_record(byte_vec *out, struct cursor *piece)
{
	bytes_put_fixed(out, cursor_fixed(piece, 1), 8);
	uint64_t word = cursor_fixed(piece, 1);
	uint64_t address = cursor_fixed(piece, 1) + (word % 4 == 3 ? 100000 : 0);

	bytes_put_fixed(out, (word & 7) | 5 << 3 | word >> 3 << 6 | address << 16, 8);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct cursor in = cursor_of(bytes, size);
	uint32_t choices = (uint32_t)cursor_fixed(&in, 3);
	byte_vec contents[COUNT_OF(files)] = { 0 };
	char *directory = new_directory();

	for (size_t i = 0; i < COUNT_OF(files); i++)
		VEC_APPEND(&contents[i], files[i].start, files[i].size);
	while (cursor_left(&in)) {
		size_t step = (size_t)cursor_fixed(&in, 1);
		struct cursor piece = take_piece(&in);

		while (step & 0x80 && cursor_left(&piece))
			put_record(&contents[step % 2], &piece);
		VEC_APPEND(&contents[step % COUNT_OF(files)], piece.at, cursor_left(&piece));
	}
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		AUTO_FREE char *path = format_string("%s/%s", directory, files[i].name);
		FILE *file = fopen(path, "w");

		fwrite(contents[i].items, 1, contents[i].count, file);
		fclose(file);
		VEC_FREE(&contents[i]);
	}
	read_and_remove(directory, choices);
	return 0;
}
