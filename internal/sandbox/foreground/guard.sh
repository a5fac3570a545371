# Reads a pid, or a negated group id, and ends it when the input closes, which
# happens however the parent ends. SIGTERM comes first, and SIGKILL 10 s later.
trap '' HUP INT QUIT TERM
read -r targets || exit 0
read -r _

# A lone pid has no group to stand for its descendants, so they are looked up.
if [ "$targets" -gt 0 ]; then
	targets="$targets $(ps -A -o pid= -o ppid= | awk -v root="$targets" '
		{ parent[$1] = $2 }
		END { for (pid in parent) for (p = parent[pid]; p > 1 && (p in parent); p = parent[p]) if (p == root) print pid }')"
fi

# signal NAME sends a signal, forgets the targets that are gone, and fails once all are.
signal() {
	alive=
	for target in $targets; do
		kill -s "$1" -- "$target" && alive="$alive $target"
	done
	targets=$alive
	[ -n "$targets" ]
}

signal TERM
signal CONT # a stopped process cannot act on SIGTERM
tenths=100
while signal 0 && [ $((tenths -= 1)) -ge 0 ]; do
	sleep 0.1
done
signal KILL
