package lang

import (
	"errors"
	"reflect"

	"github.com/weirflow/weir/structs/limits"
)

// These costs are rough. They need only be the same on every machine, and not far below the truth.
const (
	bytesPerOperation = 16  // of text that is read
	elementBytes      = 16  // an element of a list
	entryBytes        = 48  // an entry of a map
	mapBytes          = 320 // a small map
)

// cost is an amount of work and memory. Floats cannot overflow, however wild an estimate is.
type cost struct {
	operations, bytes float64
}

func (c cost) plus(d cost) cost {
	return cost{c.operations + d.operations, c.bytes + d.bytes}
}

func readCost(textBytes int) cost {
	return cost{operations: float64(textBytes) / bytesPerOperation}
}

func copyCost(text string) cost {
	return readCost(len(text)).plus(cost{bytes: float64(len(text))})
}

// budget counts the work and the memory that one evaluation has used. Memory is never given back.
type budget struct {
	spent cost
}

func (b *budget) spend(c cost) error {
	b.spent = b.spent.plus(c)
	return b.checkFits(cost{})
}

// checkFits returns an error if spending c would exceed a limit. It spends nothing.
func (b *budget) checkFits(c cost) error {
	switch total := b.spent.plus(c); {
	case total.bytes > float64(limits.ExpressionBytes.Max):
		return &limits.ExceededError{Limit: limits.ExpressionBytes, What: "the expression's memory"}
	case total.operations > float64(limits.ExpressionOperations.Max):
		return &limits.ExceededError{Limit: limits.ExpressionOperations, What: "the expression's work"}
	}
	return nil
}

// measure charges for going through all of value, and returns that work and the value's size.
// A part that is shared counts each time it appears, as it would if compared or printed.
func (b *budget) measure(value any) (cost, error) {
	if text, ok := value.(string); ok {
		size := copyCost(text)
		return size, b.spend(cost{operations: size.operations})
	}
	before := b.spent.operations
	bytes, err := b.walk(reflect.ValueOf(value), 0)
	return cost{b.spent.operations - before, bytes}, err
}

// walk charges for reading v, and returns its size.
func (b *budget) walk(v reflect.Value, depth int) (bytes float64, err error) {
	switch v.Kind() {
	case reflect.Interface:
		return b.walk(v.Elem(), depth)
	case reflect.String:
		return float64(v.Len()), b.spend(readCost(v.Len()))
	case reflect.Func:
		return 0, errors.New("a method is used but not called")
	case reflect.Slice, reflect.Array, reflect.Map:
		return b.walkElements(v, depth+1)
	default:
		return 0, nil
	}
}

func (b *budget) walkElements(v reflect.Value, depth int) (bytes float64, err error) {
	// This also stops a map that was put inside itself.
	if err := limits.ExpressionDepth.Check("the nesting of a value", depth); err != nil {
		return 0, err
	}
	n := float64(v.Len())
	if err := b.spend(cost{operations: n}); err != nil {
		return 0, err
	}
	bytes = n * float64(elementBytes+2*(depth-1)) // the depth pays for indentation in JSON
	add := func(element reflect.Value) {
		if err == nil {
			var size float64
			size, err = b.walk(element, depth)
			bytes += size
		}
	}
	switch {
	case v.Kind() == reflect.Map:
		bytes += n * (entryBytes - elementBytes)
		for entry := v.MapRange(); err == nil && entry.Next(); {
			add(entry.Key())
			add(entry.Value())
		}
	case v.Type().Elem().Kind() != reflect.Int:
		for i := 0; err == nil && i < v.Len(); i++ {
			add(v.Index(i))
		}
	}
	return bytes, err
}

// chargeRead charges for going through all of value.
func chargeRead(b *budget, value any) error {
	_, err := b.measure(value)
	return err
}

// chargeCopy charges for making value, or a copy of it.
func chargeCopy(b *budget, value any) error {
	if text, ok := value.(string); ok {
		return b.spend(copyCost(text))
	}
	size, err := b.measure(value)
	if err != nil {
		return err
	}
	return b.spend(cost{bytes: size.bytes})
}

// chargeSearch charges for searching the right side of `in`. Looking a key up in a map costs nothing.
func chargeSearch(b *budget, value any) error {
	if reflect.ValueOf(value).Kind() == reflect.Map {
		return nil
	}
	return chargeRead(b, value)
}
