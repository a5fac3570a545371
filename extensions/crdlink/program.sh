#!/bin/sh
# `find NAME` prints the path of a program of this extension's version, or nothing if it has yet to be built.
# `build NAME` builds it from this checkout into the cache.
set -eu

here=$(cd "$(dirname "$0")" && pwd -P)
root=$(cd "$here/../.." && pwd -P)
name=$2
version=$(cat "$here/VERSION")
on_path=$(command -v "$name" || true)

matches() {
	[ -f "$1" ] && [ "$("$1" --version 2>/dev/null)" = "$name version $version" ]
}

# Named after the sources, so that an updated checkout gets a new build.
cached() {
	sum=$(cd "$root" && find go.mod go.sum "cmd/$name" apis config controllers internal -type f ! -name '*_test.go' -exec cksum {} + | LC_ALL=C sort | cksum)
	echo "${XDG_CACHE_HOME:-$HOME/.cache}/crdlink/$name-$version-${sum%% *}/$name"
}

case $1 in
find)
	beside=$(dirname "${CRDLINK_BIN:-/}")/$name
	if [ -n "${CRDLINK_BIN:-}" ] && matches "$beside"; then
		echo "$beside"
	elif [ ! -f "$root/go.mod" ] && matches "$root/bin/$name"; then
		# An unpacked archive. A checkout's bin/ may be older than its sources.
		echo "$root/bin/$name"
	elif matches "$on_path"; then
		echo "$on_path"
	elif [ -f "$root/go.mod" ]; then
		built=$(cached)
		if matches "$built"; then echo "$built"; fi
	fi
	;;
build)
	if [ -n "$on_path" ]; then
		echo "Not using $on_path, which is not version $version."
	fi
	if [ ! -f "$root/go.mod" ]; then
		echo "$root/bin has no $name $version that runs here. Unpack the archive for $(uname -sm), or put that version on PATH."
		exit 1
	fi
	if ! command -v go >/dev/null; then
		echo "$name $version is not on PATH. Put it there, or install Go so that it can be built."
		exit 1
	fi
	built=$(cached)
	echo "Building $name, once, into $built. This can take a few minutes."
	mkdir -p "$(dirname "$built")"
	trap 'rm -f "$built.$$"' EXIT
	# go names each package as it compiles it; every 25th is progress enough.
	(cd "$root" && CGO_ENABLED=0 GOWORK=off GOOS='' GOARCH='' go build -v -buildvcs=false -o "$built.$$" "./cmd/$name" 2>&1) |
		awk '/[ :]/ { print; fflush(); next } ++n % 25 == 0 { print "compiled " n " packages"; fflush() }'
	if [ ! -f "$built.$$" ]; then
		echo "Go could not build $name. Mend what it reports above, or put $name $version on PATH."
		exit 1
	fi
	mv "$built.$$" "$built"
	;;
esac
