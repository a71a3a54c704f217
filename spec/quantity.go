package spec

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"sync"
)

// Reservable reports whether a task's request for the resource counts against its node.
func Reservable(resource string) bool {
	return resource != "ephemeral-storage" && !strings.HasPrefix(resource, "hugepages-")
}

var (
	// The lengths keep the arithmetic cheap.
	quantityForm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([-+]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30}))([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$`)
	})
	exponents = map[string]string{"n": "e-9", "u": "e-6", "m": "e-3", "k": "e3", "M": "e6", "G": "e9", "T": "e12", "P": "e15", "E": "e18"}
)

// maxAmount leaves room to add amounts up.
const maxAmount = 1 << 60

// ParseAmount reads a quantity of a resource: cpu as thousandths of a core and memory as bytes, both rounded up,
// and anything else as whole devices.
func ParseAmount(resource, text string) (int64, error) {
	if err := ValidLabelKey(resource); err != nil {
		return 0, fmt.Errorf("the name of a resource: %w", err)
	}
	example, perUnit, divisible := "1", int64(1), true
	switch {
	case resource == "cpu":
		example, perUnit = "2, 0.5 or 500m", 1000
	case resource == "memory" || !Reservable(resource):
		example = "512Mi, 2Gi or 100M"
	default:
		divisible = false
	}
	amount, ok := parseQuantity(strings.TrimSpace(text))
	switch {
	case !ok:
		return 0, fmt.Errorf("%.80q is not a quantity of %s: write it like %s", text, resource, example)
	case amount.Sign() < 0:
		return 0, fmt.Errorf("the quantity %.80q of %s is negative", text, resource)
	case !divisible && !amount.IsInt():
		return 0, fmt.Errorf("the quantity %.80q of %s is not a whole number of devices", text, resource)
	case amount.Cmp(big.NewRat(maxAmount, perUnit)) > 0:
		return 0, fmt.Errorf("the quantity %.80q of %s is too large", text, resource)
	}
	amount.Mul(amount, big.NewRat(perUnit, 1))
	whole := new(big.Int).Quo(amount.Num(), amount.Denom()).Int64()
	if !amount.IsInt() {
		whole++
	}
	return whole, nil
}

func parseQuantity(text string) (*big.Rat, bool) {
	parts := quantityForm().FindStringSubmatch(text)
	if parts == nil {
		return nil, false
	}
	number, suffix, factor := parts[1], parts[2], int64(1)
	if exponent, ok := exponents[suffix]; ok {
		suffix = exponent
	} else if letter, ok := strings.CutSuffix(suffix, "i"); ok {
		suffix, factor = "", 1024<<(10*strings.Index("KMGTPE", letter))
	}
	amount, ok := new(big.Rat).SetString(number + suffix)
	if !ok {
		return nil, false
	}
	return amount.Mul(amount, big.NewRat(factor, 1)), true
}
