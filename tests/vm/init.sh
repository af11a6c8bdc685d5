#!/busybox sh
# shellcheck shell=dash disable=SC1091,SC2154 # run.py writes /settings
# The first process of a virtual machine. The sources and the work directory get the host's paths.
set -e
/busybox mkdir -p /bin /dev /proc /disk
/busybox --install -s /bin
. /settings
mount -t devtmpfs dev /dev
for driver in /drivers/*; do
	insmod "$driver" || true # some are for other processors
done
until [ -e /dev/vda ]; do sleep 0.1; done
mount -t ext4 /dev/vda /disk
mount -t devtmpfs dev /disk/dev
mkdir -p "/disk$top" "/disk$work" /disk/dev/shm /disk/dev/pts
mount -t proc proc /disk/proc
mount -t sysfs sys /disk/sys
mount -t tmpfs shm /disk/dev/shm
mount -t devpts pts /disk/dev/pts
ln -s /proc/self/fd /disk/dev/fd
for stream in 0:stdin 1:stdout 2:stderr; do
	ln -s "fd/${stream%:*}" "/disk/dev/${stream#*:}"
done
mount -t 9p -o trans=virtio,msize=262144,cache=mmap,ro top "/disk$top"
mount -t 9p -o trans=virtio,msize=262144,cache=mmap work "/disk$work"
cp /busybox /settings /disk
exec switch_root /disk /bin/sh "$top/tests/vm/inside.sh"
