#!/usr/bin/env bash
# Lints the named files, or all of the project's. With --format, only formats the C and C++.
set -euo pipefail
cd "$(dirname "$0")/.."

only_format=
if [ "${1:-}" = --format ]; then
	only_format=yes
	shift
fi

list_files() {
	if [ $# -gt 0 ]; then
		printf '%s\n' "$@"
	else
		find configure .ci tracer.c arch cmds doc libmcount tests utils -type f
	fi
}
files=$(list_files "$@")

# Runs a command on the files whose paths match $1 and not $2, with xargs options before it.
on_files() {
	{ grep -E "$1" <<<"$files" | grep -Ev "$2" || true; } | xargs -r -d '\n' "${@:3}"
}

tidy() {
	local wanted=$1 unwanted=$2
	shift 2
	on_files "$wanted" "$unwanted" -P "${JOBS:-1}" -I{} clang-tidy --quiet {} -- "$@" 2>&1 |
		{ grep -v 'warnings\? generated\.$' || true; }
}

if [ -n "$only_format" ]; then
	on_files '\.(c|h|cc|cpp)$' '^$' clang-format -i
	exit
fi

eval "set -- $TOOL_CFLAGS"
guest='^(libmcount|arch/[^/]*/guest)/'
programs='^tests/(programs|hazards|bench|demo)/'
status=0
on_files '\.(c|h|cc|cpp)$' '^$' clang-format --dry-run -Werror || status=1
on_files '^(configure|\.ci/run)$|\.(sh|bash)$' '^$' shellcheck || status=1
on_files '\.py$' '^tests/' mypy --strict || status=1
on_files '\.py$' '^$' node tests/linters/ruff.js || status=1
on_files '\.js$' '^$' "$NODE_PATH/.bin/eslint" -c tests/linters/eslint.config.js || status=1
on_files '\.(c|h|S|inc)$' '^tests/' awk -f tests/linters/layers.awk || status=1
# A cycle runs through files that were not named, so this always takes them all.
find arch cmds libmcount utils -name '*.[chS]' -exec awk -f tests/linters/cycles.awk {} + || status=1
tidy '\.c$' "$guest|$programs" "$@" || status=1
tidy '^(libmcount|arch/x86_64/guest)/.*\.c$' '^$' "$@" -Iarch/x86_64/guest || status=1
# The libraries' flags name this machine's headers.
foreign=(-std=gnu11 -D_GNU_SOURCE -I.)
tidy '^arch/aarch64/guest/.*\.c$' '^$' "${foreign[@]}" -Iarch/aarch64/guest --target=aarch64-linux-gnu || status=1
tidy '^arch/arm/guest/.*\.c$' '^$' "${foreign[@]}" -Iarch/arm/guest --target=arm-linux-gnueabihf || status=1
tidy "$programs.*\.c$" '_arm\.c$' -std=gnu11 -mavx2 || status=1
tidy "$programs.*_arm\.c$" '^$' -std=gnu11 --target=arm-linux-gnueabihf -ffixed-r9 \
	-idirafter "/usr/include/$(uname -m)-linux-gnu" || status=1
tidy "$programs.*\.(cc|cpp)$" '^$' -std=c++20 || status=1
exit $status
