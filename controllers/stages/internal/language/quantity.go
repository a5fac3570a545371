package language

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/api/resource"
)

var quantityType = types.NewObjectType("kubernetes.Quantity",
	traits.AdderType, traits.SubtractorType, traits.MultiplierType, traits.DividerType, traits.NegatorType, traits.ComparerType)

// quantity is an amount of a resource, such as 500m or 2Gi, in CEL.
type quantity struct{ amount resource.Quantity }

// hugeExponent finds quantities whose arithmetic would take minutes.
var hugeExponent = regexp.MustCompile(`[eE][+-]?\d{4}`)

// IsHugeQuantity reports whether text must not be parsed as one.
func IsHugeQuantity(text string) bool { return hugeExponent.MatchString(text) }

func parseQuantity(text string) ref.Val {
	if !hugeExponent.MatchString(text) {
		if amount, err := resource.ParseQuantity(text); err == nil {
			return quantity{amount}
		}
	}
	return types.NewErr("%q is not a quantity such as 500m or 2Gi", text)
}

// Float is the nearest one. The quantity's own conversion makes 4000.0000000000005 of 4k.
func Float(amount resource.Quantity) float64 {
	nearest, _ := strconv.ParseFloat(amount.AsDec().String(), 64) // one that is too large is infinite
	return nearest
}

func quantityOf(amount float64) ref.Val {
	return parseQuantity(strconv.FormatFloat(amount, 'f', 9, 64))
}

func (q quantity) Add(other ref.Val) ref.Val {
	addend, ok := other.(quantity)
	if !ok {
		return types.MaybeNoSuchOverloadErr(other)
	}
	sum := q.amount.DeepCopy()
	sum.Add(addend.amount)
	return quantity{sum}
}

func (q quantity) Subtract(other ref.Val) ref.Val {
	if subtrahend, ok := other.(quantity); ok {
		return q.Add(subtrahend.Negate())
	}
	return types.MaybeNoSuchOverloadErr(other)
}

func (q quantity) Negate() ref.Val {
	negated := q.amount.DeepCopy()
	negated.Neg()
	return quantity{negated}
}

func (q quantity) Multiply(other ref.Val) ref.Val {
	if factor, ok := number(other); ok {
		return quantityOf(Float(q.amount) * factor)
	}
	return types.MaybeNoSuchOverloadErr(other)
}

func (q quantity) Divide(other ref.Val) ref.Val {
	divisor, ok := number(other)
	if !ok {
		return types.MaybeNoSuchOverloadErr(other)
	}
	if divisor == 0 {
		return types.NewErr("division by zero")
	}
	return quantityOf(Float(q.amount) / divisor)
}

func (q quantity) Compare(other ref.Val) ref.Val {
	if exact, ok := other.(quantity); ok {
		return types.Int(q.amount.Cmp(exact.amount))
	}
	if plain, ok := number(other); ok && !math.IsNaN(plain) {
		return types.Int(cmp.Compare(Float(q.amount), plain))
	}
	return types.MaybeNoSuchOverloadErr(other)
}

func (q quantity) Equal(other ref.Val) ref.Val { return types.Bool(q.Compare(other) == types.IntZero) }

func (q quantity) ConvertToType(t ref.Type) ref.Val {
	switch t {
	case types.DoubleType:
		return types.Double(Float(q.amount))
	case types.IntType:
		return types.Int(q.amount.Value())
	case types.StringType:
		return types.String(q.amount.String())
	case types.TypeType:
		return quantityType
	}
	return types.NewErr("a quantity is no %s", t.TypeName())
}

func (q quantity) ConvertToNative(t reflect.Type) (any, error) {
	return nil, fmt.Errorf("a quantity is no %s", t)
}

func (q quantity) Type() ref.Type { return quantityType }
func (q quantity) Value() any     { return q.amount }
