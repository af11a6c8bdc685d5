#!/usr/bin/env bash
# Run by `make demo` in build/demo, which holds tracer built twice: tracer-pg with -pg, and
# tracer-plain without. $1 is the tracer to work with, and $LINK links tracer-plain's objects.
set -euo pipefail
tool=$1

tracer() {
	"$tool" --no-pager "$@"
}

step() {
	printf '\n== %s\n$ %s\n' "$1" "${*:2}"
	"${@:2}"
}

link() {
	eval "$LINK $*"
}

# The traced tracer needs some work to do, so it gets a trace to report on.
tracer record -d input.data -- ./tracer-pg --help >/dev/null 2>&1

step 'Record a program built with -pg' \
	tracer record -- ./tracer-pg --no-pager report -d input.data -F main -D 2
step 'Replay the top of its calls' tracer replay -F main -D 3 --no-libcall
step 'Report where the time went' tracer report -s self --no-libcall | sed -n 1,15p
step 'Order its functions, for the build without -pg' tracer order --binary tracer-plain -o order.txt
step 'Relink it' link -Wl,--symbol-ordering-file=order.txt -o tracer-ordered
step 'Check that the linker obeyed' tracer order --verify order.txt --binary tracer-ordered
step 'Run the result' ./tracer-ordered --version
