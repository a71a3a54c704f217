package main

import (
	"go/parser"
	"go/token"
	"testing"
)

func TestOnlyConditionsThatActAreReported(t *testing.T) {
	for statement, want := range map[string]int{
		"if err := f(); err != nil {}":         0,
		"switch n := f(); { case n > 0: g() }": 0,
		"switch n { case 0:\n default: g() }":  0,
		"if n, err = f(); err != nil {}":       0,
		"if n, err = 0, f(); err != nil {}":    1,
		"if n, err = f(); n > 1 {}":            1,
		"if n++; n > 1 {}":                     1,
		"if a {} else if n = f(); n > 1 {}":    1,
		"switch f(); n { default: g() }":       1,
		"switch f(); v.(type) {}":              1,
		"switch { case f():\n default: g() }":  1,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() { "+statement+" }", 0)
		if err != nil {
			t.Fatal(err)
		}
		got := 0
		check(file, func(token.Pos, string) { got++ })
		if got != want {
			t.Errorf("%s has %d faults, want %d", statement, got, want)
		}
	}
}
