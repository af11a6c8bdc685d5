// A compiler's shape in small: long scoped names, operators, a deep trunk, and a function that is
// hot in all but too short in any one stack to be drawn.
#include <unistd.h>

static volatile int sink;

void *scattered()
{
	sink = 1;
	return nullptr;
}

namespace compiler::frontend
{
struct Token {
	void operator()() const
	{
		sink = 2;
	}
	int operator+(int number) const
	{
		return number;
	}
	bool operator==(int number) const
	{
		return number;
	}
};

struct DeclarationParser {
	static void parseQualifiedName()
	{
		Token token;
		token();
		sink = (token + 1) + (token == 1);
		scattered();
	}

	static void parseParameterList()
	{
		scattered();
		scattered();
	}

	static void parseExternalDeclaration(int levels);

	static void parseNamespaceBody(int levels)
	{
		usleep(2000);
		parseExternalDeclaration(levels - 1);
	}

	static void parseLinkageBlock(int levels)
	{
		usleep(2000);
		parseExternalDeclaration(levels - 1);
	}
};

void DeclarationParser::parseExternalDeclaration(int levels)
{
	if (levels) {
		(levels % 2 ? parseNamespaceBody : parseLinkageBlock)(levels);
		return;
	}
	for (int i = 0; i < 20; i++) {
		parseQualifiedName();
		parseParameterList();
	}
	usleep(100000);
}
} // namespace compiler::frontend

int main()
{
	compiler::frontend::DeclarationParser::parseExternalDeclaration(30);
	scattered();
}
