package autoscale

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
)

// stepByBusy is the busy metric: one step from the current replicas. Its arithmetic is exact, as floating point makes
// 62 of 90 × 0.7.
func stepByBusy(m v1alpha1.Metric, replicas, busy int32) int32 {
	if replicas == 0 {
		return 0
	}
	share := big.NewRat(int64(busy), int64(replicas))
	up, down := share.Cmp(exact(m.ScaleUpThreshold, "0.8")) >= 0, share.Cmp(exact(m.ScaleDownThreshold, "0.3")) < 0
	switch {
	case up && m.ScaleUpAdjustment > 0:
		return saturate(int64(replicas) + int64(m.ScaleUpAdjustment))
	case up:
		_, ceiling := multiply(replicas, exact(m.ScaleUpFactor, "1.3"))
		return ceiling
	case down && m.ScaleDownAdjustment > 0:
		return max(replicas-m.ScaleDownAdjustment, 0)
	case down:
		floor, _ := multiply(replicas, exact(m.ScaleDownFactor, "0.7"))
		return floor
	}
	return replicas
}

// exact reads a number that the CRD has checked.
func exact(number, fallback v1alpha1.Decimal) *big.Rat {
	value, _ := new(big.Rat).SetString(string(cmp.Or(number, fallback)))
	return value
}

func multiply(replicas int32, factor *big.Rat) (floor, ceiling int32) {
	product := new(big.Int).Mul(big.NewInt(int64(replicas)), factor.Num())
	whole, rest := product.QuoRem(product, factor.Denom(), new(big.Int))
	if whole.Cmp(big.NewInt(math.MaxInt32)) >= 0 {
		return math.MaxInt32, math.MaxInt32
	}
	return int32(whole.Int64()), int32(whole.Int64()) + int32(rest.Sign())
}

// canRun reports whether a pool has every label that a job asks for.
func canRun(pool, job []string) bool {
	lacks := func(label string) bool { return !strings.EqualFold(label, "self-hosted") && !containsFold(pool, label) }
	return len(job) > 0 && !slices.ContainsFunc(job, lacks)
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
