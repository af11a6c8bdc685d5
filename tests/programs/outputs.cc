/* Functions that fill in strings for their callers. */
#include <cstdio>
#include <cstring>
#include <string>

#define APART extern "C" __attribute__((noipa))

APART int fill(char *text, int number)
{
	return sprintf(text, "n%d", number) + 100;
}

APART void append(std::string &text)
{
	text += " and enough to move it to the heap";
}

APART void on_stack(long, long, long, long, long, long, long, long, char *first, char *second)
{
	*first = 'F';
	*second = 'S';
}

APART void nest(char *text, int depth)
{
	char inner[8];

	if (depth)
		nest(inner, depth - 1);
	text[0] = (char)('0' + depth);
	text[1] = '\0';
}

APART int jump(char *own, char *passed)
{
	*own = 'J';
	return fill(passed, 7);
}

APART void may_throw(char *text, bool fails)
{
	if (fails)
		throw 1;
	*text = 'T';
}

APART void ignore(char *)
{
}

int main()
{
	char first[16] = "first", second[16] = "second";
	std::string text = "short";

	on_stack(0, 0, 0, 0, 0, 0, 0, 0, first, second);
	append(text);
	nest(first, 2);
	fill(first, 42);
	jump(first, second);
	for (char *target : { first, second }) {
		try {
			may_throw(target, target == first);
		} catch (int) {
		}
	}
	ignore(nullptr);
	return 0;
}
