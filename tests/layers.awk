# Fails on an #include that goes against the layers in doc/architecture.md.
function layer_of(path,    i) {
	if (path ~ /^(libmcount|arch\/[^\/]*\/guest)\//)
		return GUEST
	for (i = 1; i <= count; i++)
		if (index(path, layers[i]) == 1)
			return i
	return 0
}

BEGIN {
	count = split("utils/base/ utils/protocol/ utils/elf/ utils/trace/ arch/ utils/plan/ " \
		      "utils/profile/ utils/record/ utils/optimise/ utils/view/ cmds/ tracer.c", layers)
	GUEST = count + 1
}

/^#include "/ {
	split($0, quoted, "\"")
	from = layer_of(FILENAME)
	to = layer_of(quoted[2])
	if (!from || to > from || (from == GUEST && to > 2 && to != GUEST)) {
		printf "%s:%d: %s\n", FILENAME, FNR, from ? "includes a later layer: " quoted[2] : "is in no layer"
		failed = 1
	}
}

END { exit failed }
