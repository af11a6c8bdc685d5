# Fails on an #include that goes against the layers in doc/architecture.md, on printing or exiting
# below cmds/, and on a reader that opens or selects by itself.
function layer_of(path,    i) {
	if (path ~ /^(libmcount|arch\/[^\/]*\/guest)\//)
		return GUEST
	for (i = 1; i <= count; i++)
		if (index(path, layers[i]) == 1)
			return i
	return 0
}

function complain(text) {
	printf "%s:%d: %s\n", FILENAME, FNR, text
	failed = 1
}

BEGIN {
	count = split("utils/base/ utils/protocol/ utils/elf/ utils/trace/ utils/libtracer/ arch/ utils/plan/ " \
		      "utils/profile/ utils/explain/ utils/record/ utils/optimise/ utils/view/ cmds/ tracer.c", layers)
	GUEST = count + 1
}

/^#include "/ {
	split($0, quoted, "\"")
	from = layer_of(FILENAME)
	to = layer_of(quoted[2])
	if (!from || to > from || (from == GUEST && to > 2 && to != GUEST))
		complain(from ? "includes a later layer: " quoted[2] : "is in no layer")
	if (quoted[2] ~ /^utils\/trace\/uftrace\// && FILENAME !~ /^utils\/trace\/uftrace\// &&
	    FILENAME quoted[2] != "utils/trace/trace.c" "utils/trace/uftrace/uftrace.h")
		complain("reaches into the reader of uftrace's format")
}

layer_of(FILENAME) > layer_of("utils/libtracer/") && /(^|[^a-z_])(trace_open|selection_new)\(/ {
	complain("goes round libtracer; use utils/libtracer/library.h")
}

# A forked helper may call _exit(), and output.c opens stdout when a command asks for it.
FILENAME ~ /^(utils|arch)\// && layer_of(FILENAME) != GUEST && FILENAME != "utils/base/output.c" {
	code = " " $0
	gsub(/"([^"\\]|\\.)*"|\/\*.*|^[ \t]*\*( .*)?$/, " ", code)
	if (code ~ /[^a-z_.>](stderr|stdout)[^a-z_]|[^a-z_.>](v?printf|puts|putchar|perror|exit|_Exit|errx?|warnx?)\(/)
		complain("prints or exits; return an error, or use utils/base/log.h")
}

END { exit failed }
