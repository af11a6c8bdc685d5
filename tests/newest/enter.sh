#!/bin/sh
# Usage: enter.sh DIRECTORY COMMAND...
# Runs a command in the Debian unstable in DIRECTORY, which the first run installs. The sources are
# at /src there, read-only. It uses sudo if you are not root.
set -eu

[ "$(id -u)" = 0 ] || exec sudo --preserve-env=http_proxy "$0" "$@"
# The mounts end with the namespace, so removing the directory can never reach through them.
[ -n "${TRACER_OWN_MOUNTS:-}" ] || TRACER_OWN_MOUNTS=yes exec unshare --mount "$0" "$@"

root=$1
shift
if [ ! -d "$root" ]; then
	rm -rf "$root.partial"
	mkdir -p "$root.partial"
	debootstrap --variant=minbase unstable "$root.partial"
	mv "$root.partial" "$root"
fi
for directory in dev proc sys; do
	mount --rbind "/$directory" "$root/$directory"
done
echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
mkdir -p "$root/src"
mount --bind -o ro "$(dirname "$0")/../.." "$root/src"
# It reaches Debian's archive the way this system does.
cp /etc/hosts /etc/resolv.conf "$root/etc"
apt-config dump --no-empty Acquire::http Acquire::Check-Valid-Until |
	install -m 600 /dev/stdin "$root/etc/apt/apt.conf.d/99host"
exec chroot "$root" env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin \
	${http_proxy:+"http_proxy=$http_proxy"} "$@"
