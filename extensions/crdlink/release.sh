#!/bin/sh
# `release.sh URL PROJECT TEXT` prints a project's install file, which it downloads only once. One without TEXT is an error page.
set -eu

url=$1
sum=$(printf %s "$url" | cksum)
file="${XDG_CACHE_HOME:-$HOME/.cache}/crdlink/${sum%% *}-${url##*/}"
if [ ! -f "$file" ]; then
	mkdir -p "$(dirname "$file")"
	trap 'rm -f "$file.$$"' EXIT
	if ! curl --fail --silent --show-error --location --max-time 120 --output "$file.$$" --url "$url" ||
		! grep -qF -e "$3" "$file.$$"; then
		echo "cannot get $2 from $url; check the version, or pass its install files as yaml=" >&2
		exit 1
	fi
	mv "$file.$$" "$file"
fi
cat "$file"
