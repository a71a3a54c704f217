package structs

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Resources are amounts by name: thousandths of a core of CPU, bytes of memory, and whole devices of anything else.
// An absent name counts as zero, and no entry holds zero.
type Resources map[string]int64

// The resources that every node has.
const (
	ResourceCPU    = "cpu"
	ResourceMemory = "memory"
)

// Plus returns the sum with n times other, and changes neither.
func (r Resources) Plus(other Resources, n int) Resources {
	if len(other) == 0 {
		return r
	}
	sum := Resources{}
	maps.Copy(sum, r)
	for name, amount := range other {
		sum[name] += int64(n) * amount
		if sum[name] == 0 {
			delete(sum, name)
		}
	}
	if len(sum) == 0 {
		return nil
	}
	return sum
}

// Devices returns the names other than CPU and memory, sorted.
func (r Resources) Devices() (names []string) {
	for name := range r {
		if name != ResourceCPU && name != ResourceMemory {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Describe gives words such as "500m cpu and 2Gi memory".
func (r Resources) Describe() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(r)) {
		parts = append(parts, FormatAmount(name, r[name])+" "+name)
	}
	return strings.Join(parts, " and ")
}

// FormatAmount spells an amount as a workflow would. Memory is cut to two decimals of its unit.
func FormatAmount(resource string, amount int64) string {
	switch {
	case resource == ResourceCPU && amount%1000 == 0:
		return strconv.FormatInt(amount/1000, 10)
	case resource == ResourceCPU:
		return strconv.FormatInt(amount, 10) + "m"
	case resource != ResourceMemory:
		return strconv.FormatInt(amount, 10)
	}
	size, units := float64(amount), []string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}
	for size >= 1024 {
		size, units = size/1024, units[1:]
	}
	return strconv.FormatFloat(float64(int64(size*100))/100, 'f', -1, 64) + units[0]
}
