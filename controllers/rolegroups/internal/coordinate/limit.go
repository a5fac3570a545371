// Package coordinate turns a CoordinatedPolicy into limits on how far each role may grow and update. It reads no cluster.
package coordinate

import (
	"cmp"
	"slices"
)

// Amount is a number of instances, or a percentage of a role's.
type Amount struct {
	Value     int32
	IsPercent bool
}

// Progress is how far one role has come, in growing or in updating.
type Progress struct {
	Role         string
	Wanted, Done int32
	// A Finished role holds nobody back.
	Finished bool
}

// compare is exact: floating point would turn a limit of 3 into 4.
func compare(a, b Progress) int {
	return cmp.Compare(int64(a.Done)*int64(b.Wanted), int64(b.Done)*int64(a.Wanted))
}

// slowest returns false if every role has finished.
func slowest(roles []Progress) (Progress, bool) {
	unfinished := slices.DeleteFunc(slices.Clone(roles), func(p Progress) bool { return p.Finished })
	if len(unfinished) == 0 {
		return Progress{}, false
	}
	return slices.MinFunc(unfinished, compare), true
}

// allowed is how many instances a role may have begun. Since the slowest may always take one more, so may the slowest
// of all roles in each of its rules, and rules that overlap cannot deadlock.
func allowed(role, slowest Progress, skew Amount) int32 {
	wanted := int64(role.Wanted)
	limit := int64(slowest.Done)*wanted/int64(slowest.Wanted) + int64(skew.Value)
	if skew.IsPercent {
		limit = divideUp((100*int64(slowest.Done)+int64(skew.Value)*int64(slowest.Wanted))*wanted, 100*int64(slowest.Wanted))
	}
	least := int64(role.Done)
	if compare(role, slowest) == 0 {
		least++
	}
	return int32(min(max(limit, least), wanted))
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }

// unavailable rounds down.
func (a Amount) unavailable(replicas int32) int32 {
	if a.IsPercent {
		return a.Value * replicas / 100
	}
	return min(a.Value, replicas)
}

// partition rounds up, but below 100% leaves one instance to update.
func (a Amount) partition(replicas int32) int32 {
	switch {
	case !a.IsPercent:
		return a.Value
	case a.Value == 100:
		return replicas
	}
	return min(int32(divideUp(int64(a.Value)*int64(replicas), 100)), replicas-1)
}
