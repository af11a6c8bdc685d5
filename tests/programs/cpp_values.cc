/* C++'s kinds of parameter. uftrace reads those of `same` rightly, and not those of `differs`. */
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <unistd.h>
#include <vector>

/* Keeps a call and its arguments as they are written. */
#ifdef __clang__
#define TRACED __attribute__((noinline, optnone))
#else
#define TRACED __attribute__((noipa))
#endif

enum Flags { FOUR = 4, ONE = 1, TWO = 2, BOTH = 3, ALSO_FOUR = 4, MINUS = -3 };
enum class Mode : unsigned char { off, on };
enum class Wide : long long { far = 1LL << 40 };
typedef struct {
	int n;
} Nameless;

int number, numbers[8];
char word[] = "word";

namespace same
{
template <class T> struct Box {
	T value;
	TRACED T add(T more) const
	{
		return value + more;
	}
};

TRACED int &references(int &variable, const char (&)[5], const Box<int> &)
{
	return variable;
}

TRACED void pointers(int *, void *, FILE **, void (*)(), int Box<int>::*)
{
}

TRACED Flags enums(Flags first, Flags, Flags, Flags, Mode)
{
	return first;
}

TRACED bool narrow(bool truth, char, unsigned char, unsigned short, wchar_t)
{
	return truth;
}

TRACED std::string text(std::string given, std::string_view, int)
{
	return given;
}

TRACED std::vector<int> classes(Box<int>, Nameless, int count)
{
	return std::vector<int>(count);
}

TRACED int variadic(const char *, int count, ...)
{
	return count;
}

TRACED int floats(float, double, int n)
{
	return n;
}
} // namespace same

namespace differs
{
TRACED short integers(short first, int, Wide)
{
	return first;
}

TRACED void wide(std::wstring, const void *, char ***)
{
}

TRACED void after(_Complex double, double, int)
{
}

template <class... T> TRACED void pack(T...)
{
}
} // namespace differs

same::Box<int> box = { 1 };

int main()
{
	same::references(number, word, box);
	same::pointers(numbers + 3, word + 1, &stdout, abort, &same::Box<int>::value);
	same::enums(BOTH, FOUR, Flags(7), MINUS, Mode::on);
	same::narrow(true, 'q', 200, 60000, L'w');
	same::text("by value", "view", 3);
	same::classes(box, { 2 }, 3);
	same::variadic("format", 1, 2);
	same::floats(1.5F, 2.5, 3);
	box.add(4);
	differs::integers(-5, -70000, Wide::far);
	differs::wide(L"wide", "a literal", &environ);
	differs::after(1.0, 3.5, 4);
	differs::pack(1, 2.5);
}
