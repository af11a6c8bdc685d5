#!/usr/bin/env bash
# Usage: check.sh [build] [hazards] [exports]
# Runs inside Debian unstable, and goes on after a failure so that one run shows them all.
set -euo pipefail

oldest_clang=19
failures=()

# The releases of a compiler that Debian has, oldest first.
releases() {
	apt-cache pkgnames "$1-" | sed -n "s/^$1-\([0-9]*\)$/\1/p" | sort -n
}

install_packages() {
	local packages=("g++-$gcc" g++ g++-aarch64-linux-gnu g++-arm-linux-gnueabihf libcriterion-dev
		python3-pytest python3-pytest-xdist qemu-user)

	for release in "${clangs[@]}"; do
		packages+=({bolt,clang,lld,llvm}-"$release")
	done
	apt-get dist-upgrade -y -qq
	apt-get install -y -qq --no-install-recommends "${packages[@]}" "libclang-rt-${clangs[-1]}-dev"
	/src/configure --install-deps --only-deps
}

attempt() {
	echo "== $*"
	"$@" || failures+=("$*")
}

build_with() {
	mkdir -p "/build/$1"
	(cd "/build/$1" && /src/configure "CC=$1" >/dev/null && make -k -j"$JOBS" WERROR=1 cross unit)
}

build() {
	attempt build_with "gcc-$gcc"
	attempt build_with "clang-${clangs[-1]}"
}

hazards() {
	for cc in "gcc-$gcc" "clang-${clangs[-1]}"; do
		for hook in -pg ''; do
			attempt /src/tests/hazards/run.py "$tracer" --timeout 120 --libcall \
				--cc "$cc" "--hook=$hook"
		done
	done
}

# Usage: test_with CLANG FILE...
test_with() {
	(cd /src/tests/cli && CLANG=$1 TRACER=$tracer python3 -B -m pytest -n "$JOBS" --durations=1 "${@:2}")
}

exports() {
	for release in "${clangs[@]}"; do
		attempt test_with "clang-$release" test_export_clang.py test_export_bolt.py
	done
	attempt test_with "clang-${clangs[-1]}" test_export_lua.py
}

export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
gcc=$(releases gcc | tail -n 1)
mapfile -t clangs < <(releases clang | awk "\$1 >= $oldest_clang")
tracer=/build/gcc-$gcc/tracer
install_packages

[ $# -gt 0 ] || set -- build hazards exports
for part; do
	case $part in
	build) build ;;
	hazards) hazards ;;
	exports) exports ;;
	*) echo "no part is called '$part'; choose from build, hazards and exports" >&2 && exit 2 ;;
	esac
done

echo "gcc $gcc, clang ${clangs[*]}, $(getconf GNU_LIBC_VERSION): ${#failures[@]} failed"
[ ${#failures[@]} = 0 ] || { printf '  %s\n' "${failures[@]}" && exit 1; }
