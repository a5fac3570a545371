#!/bin/sh
# `find NAME` prints the path of a program of this extension's version, or nothing if it has yet to be built.
# `build NAME` builds it from this checkout into the cache.
set -eu

here=$(cd "$(dirname "$0")" && pwd -P)
root=$(cd "$here/../.." && pwd -P)
name=$2
version=$(cat "$here/VERSION")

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
	on_path=$(command -v "$name" || true)
	if [ -n "${CRDLINK_BIN:-}" ] && matches "$beside"; then
		echo "$beside"
	elif matches "$on_path"; then
		echo "$on_path"
	elif [ -f "$root/go.mod" ]; then
		built=$(cached)
		if matches "$built"; then echo "$built"; fi
	fi
	;;
build)
	if [ ! -f "$root/go.mod" ] || ! command -v go >/dev/null; then
		echo "$name $version is not on PATH, and cannot be built without Go and its sources."
		echo "Install Go, or put that version of $name on PATH."
		exit 1
	fi
	built=$(cached)
	echo "Building $name, once, into $built. This can take a few minutes."
	mkdir -p "$(dirname "$built")"
	trap 'rm -f "$built.$$"' EXIT
	# go names each package as it compiles it; every 25th is progress enough.
	(cd "$root" && CGO_ENABLED=0 GOWORK=off GOOS='' GOARCH='' go build -v -buildvcs=false -o "$built.$$" "./cmd/$name" 2>&1) |
		awk '/[ :]/ { print; fflush(); next } ++n % 25 == 0 { print "compiled " n " packages"; fflush() }'
	mv "$built.$$" "$built"
	;;
esac
