#!/bin/sh
# Prints the file at a URL, which it downloads only once.
set -eu

url=$1
sum=$(printf %s "$url" | cksum)
file="${XDG_CACHE_HOME:-$HOME/.cache}/crdlink/${sum%% *}-${url##*/}"
if [ ! -f "$file" ]; then
	mkdir -p "$(dirname "$file")"
	trap 'rm -f "$file.$$"' EXIT
	if ! curl --fail --silent --show-error --location --max-time 120 --output "$file.$$" --url "$url" ||
		! grep -q 'kafkas.kafka.strimzi.io' "$file.$$"; then
		echo "cannot get Strimzi from $url; check the version, or pass its install files as yaml=" >&2
		exit 1
	fi
	mv "$file.$$" "$file"
fi
cat "$file"
