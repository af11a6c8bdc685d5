/* Structs by value, of each kind that a calling convention treats in its own way. */
struct pair {
	int x, y;
};
struct mixed {
	double real;
	long long whole;
};
struct point {
	float x, y, z;
};
struct reals {
	float narrow[2];
	double wide;
};
struct reals_first {
	double x, y;
	long long count;
};
struct block {
	long long items[5];
};
struct odd {
	char text[3];
};
struct huge {
	int items[250];
};
struct vast {
	int items[2000];
};

static volatile long long sink;

struct point take(struct pair pair, struct mixed mixed, struct point point, struct block block)
{
	sink = pair.x + mixed.whole + block.items[0];
	return point;
}

struct odd echo(struct odd odd)
{
	return odd;
}

/* The integer registers have run out, except on AArch64, but not those for floats. */
struct mixed late(int a, int b, int c, int d, int e, int f, struct mixed mixed, struct point point)
{
	sink = a + b + c + d + e + f + (int)point.x;
	return mixed;
}

struct block large(struct huge huge)
{
	sink = huge.items[0];
	return (struct block){ { 1, 2, 3, 4, 5 } };
}

/* Each level has a result of its own. */
struct huge nested(int level)
{
	struct huge huge = level ? nested(level - 1) : (struct huge){ { 0 } };

	huge.items[249 - level] = level + 1;
	return huge;
}

void behind(int a, int b, int c, int d, int e, int f, struct vast vast, int g, const char *text)
{
	sink = a + b + c + d + e + f + vast.items[0] + g + *text;
}

struct reals unequal(struct reals reals, struct reals_first reals_first, double after)
{
	sink = reals_first.count + (long long)after;
	return reals;
}

int main(void)
{
	struct mixed mixed = { 1.5, 7 };
	struct point point = { 1, 2, 3 };

	take((struct pair){ 1, 2 }, mixed, point, (struct block){ { 1, 2, 3, 4, 5 } });
	echo((struct odd){ "ab" });
	late(1, 2, 3, 4, 5, 6, mixed, point);
	large((struct huge){ { 1, 2, [249] = 3 } });
	nested(1);
	behind(1, 2, 3, 4, 5, 6, (struct vast){ { 1, [255] = 2, 3 } }, 7, "text");
	unequal((struct reals){ { 1, 2 }, 3 }, (struct reals_first){ 1, 2, 3 }, 4);
	return 0;
}
