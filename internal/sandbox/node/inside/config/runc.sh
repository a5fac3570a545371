#!/bin/sh
# containerd cannot be told to do without cgroups, so they are taken out of each bundle.
case " $* " in
*" create "*) {{.Program}} {{.BundleCommand}} -- "$@" || exit ;;
esac
exec {{.Tools}}/runc --rootless=true "$@"
