#!/bin/sh
# deb.sh DIR VERSION ARCH [SYSROOT]: turns the tree installed in DIR/debian/tracer into a Debian package
# beside DIR. DEBFULLNAME and DEBEMAIL name its maintainer.
set -eu
umask 022
here=$(cd "$(dirname "$0")" && pwd)
cd "$1"
version=$2
case $3 in
x86_64) architecture=amd64 ;;
aarch64) architecture=arm64 ;;
arm) architecture=armhf ;;
esac
triplet=$(dpkg-architecture -a "$architecture" -q DEB_HOST_GNU_TYPE 2>/dev/null)
maintainer="${DEBFULLNAME:-tracer} <${DEBEMAIL:-tracer@packages.invalid}>"
root=debian/tracer
docs=$root/usr/share/doc/tracer

# Debian's own conventions. The libraries for emulated programs are not for this architecture.
find $root/usr/lib/tracer -type f ! -name "libmcount-$3[.-]*" -delete
"$triplet-strip" --strip-unneeded --remove-section=.comment $root/usr/bin/tracer $root/usr/lib/tracer/* \
	$root/usr/lib/libtracer.so.0
mv $root/usr/share/zsh/site-functions $root/usr/share/zsh/vendor-completions
cp "$here/copyright" $docs
cat >debian/changelog <<END
tracer ($version) unstable; urgency=medium

  * Version $version.

 -- $maintainer  $(date -R ${SOURCE_DATE_EPOCH:+-d "@$SOURCE_DATE_EPOCH"})
END
cp debian/changelog $docs
gzip -9n $docs/changelog $root/usr/share/man/*/*

# It is loaded on demand, so dpkg-shlibdeps cannot see it.
capstone=$(grep -ao 'libcapstone\.so\.[0-9]*' $root/usr/bin/tracer | sed 's/\.so\.//; q')
cat >debian/control <<END
Source: tracer
Section: devel
Priority: optional
Maintainer: $maintainer

Package: tracer
Architecture: any
Depends: \${shlibs:Depends}, $capstone
Recommends: libmicrohttpd12 | libmicrohttpd12t64, python3 (>= 3.10)
Suggests: bash-completion, libdebuginfod1 | libdebuginfod1t64, lld, python3-pandas, xdg-utils
Description: function call tracer and code layout optimiser
 Records every function call of a C, C++ or Rust program, with or without
 instrumentation, and shows the calls as text, in a terminal interface or on a
 web page. It takes uftrace's command line. From a recording it writes function
 orders for linkers, and profiles for BOLT, Propeller and clang.
 Programs read recordings through a C library and a Python module.
END
install -D -m 644 "$here/lintian-overrides" $root/usr/share/lintian/overrides/tracer
mkdir $root/DEBIAN
export DEB_HOST_ARCH="$architecture"
echo "libtracer 0 tracer (>= $version)" >$root/DEBIAN/shlibs
echo 'activate-noawait ldconfig' >$root/DEBIAN/triggers
dpkg-shlibdeps ${4:+"-S$4"} $root/usr/bin/tracer $root/usr/lib/tracer/* $root/usr/lib/libtracer.so.0
dpkg-gencontrol -P$root
(cd $root && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build $root ..
