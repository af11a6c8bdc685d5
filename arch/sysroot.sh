#!/bin/sh
# Usage: sysroot.sh TRIPLET DIRECTORY PACKAGE...
# Unpacks Debian's packages for another architecture, and all that they need, into a new directory.
# It needs no root and leaves the system's own packages alone.
set -eu

triplet=$1 directory=$2
shift 2
case $triplet in
aarch64-*) architecture=arm64 ;;
arm*hf) architecture=armhf ;;
x86_64-*) architecture=amd64 ;;
*) echo "no Debian architecture is known for $triplet" >&2 && exit 1 ;;
esac

mkdir -p "$(dirname "$directory")"
work=$(realpath "$(mktemp -d "$directory.XXXXXX")")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/root/DEBIAN" "$work/root/var/lib/dpkg"
: >"$work/status"

private_apt() {
	apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
		-o Dir::State="$work" -o Dir::State::status="$work/status" -o Dir::Cache="$work" \
		-o Dir::Cache::archives="$work/archives" -o APT::Sandbox::User="$(id -un)" \
		-o Debug::NoLocking=1 "$@"
}

private_apt update
private_apt install --download-only --no-install-recommends -y "$@"
for package in "$work"/archives/*.deb; do
	dpkg-deb -x "$package" "$work/root"
	# What dpkg needs to check a package's dependencies, and dpkg-shlibdeps to find them.
	dpkg-deb --field "$package" | sed '1a Status: install ok installed' >>"$work/root/var/lib/dpkg/status"
	echo >>"$work/root/var/lib/dpkg/status"
	for table in shlibs symbols; do
		dpkg-deb --info "$package" $table >>"$work/root/DEBIAN/$table" 2>/dev/null || true
	done
done
# From Debian 13 on, no package has /lib, though libc's linker script still names it.
[ -e "$work/root/lib" ] || ln -s usr/lib "$work/root/lib"
# An absolute link would lead out of the directory.
find "$work/root" -type l -lname '/*' | while read -r link; do
	ln -sfnr "$work/root$(readlink "$link")" "$link"
done
# Another run may have finished first.
mv -T "$work/root" "$directory" || [ -d "$directory" ]
