#!/bin/sh
# shellcheck disable=SC1091,SC2154 # run.py writes /settings
# In a virtual machine: installs the package, runs the command, and switches off.
. /settings
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8 TMPDIR="$work/tmp" TRACER=/usr/bin/tracer
export TRACER_VM="$machine"

install_tracer() {
	mkdir -p /var/lib/dpkg/info /var/lib/dpkg/updates
	dpkg --force-unsafe-io --install "$work/tracer.deb" >/tmp/dpkg.log 2>&1 && return
	grep -v 'files list file' /tmp/dpkg.log
	return 1
}

for port in /sys/class/virtio-ports/*; do
	read -r name <"$port/name"
	ln -s "${port##*/}" "/dev/$name"
done
cp "$top/tests/vm/on_host.sh" /usr/bin/on_host
for tool in $tools; do
	/busybox ln -f /usr/bin/on_host "/usr/bin/$tool" # hard, since tracer resolves a link to BOLT
done
/busybox ip link set lo up
cd "$TMPDIR" || exit
{
	echo "== $machine: Linux $(uname -rm), $(nproc) processors, pages of $(getconf PAGESIZE) bytes"
	install_tracer && sh -c "$command"
	echo $? >"$work/status"
} </dev/null 2>&1 | cat >/dev/output
/busybox poweroff -f
