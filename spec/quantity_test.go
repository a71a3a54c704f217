package spec_test

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/spec"
)

func TestParseAmount(t *testing.T) {
	for text, want := range map[string]int64{
		"cpu 2": 2000, "cpu 0.1": 100, "cpu .5": 500, "cpu 1.": 1000, "cpu +250m": 250, "cpu 1n": 1, "cpu 1500u": 2, "cpu 0": 0, "cpu 010": 10000,
		"memory 1k": 1000, "memory 1Ki": 1024, "memory 1.5Gi": 3 << 29, "memory 129e6": 129e6, "memory 1E3": 1000,
		"memory 1E": 1e18, "memory 1Ei": 1 << 60, "memory 400m": 1, "nvidia.com/gpu 2": 2, "nvidia.com/gpu 1000m": 1,
	} {
		name, quantity, _ := strings.Cut(text, " ")
		if got, err := spec.ParseAmount(name, quantity); got != want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"cpu ": "not a quantity", "cpu 1,5": "500m", "cpu 0x10": "not a quantity", "cpu 1/2": "not a quantity", "cpu -1": "negative",
		"memory 1GB": "2Gi", "memory 1K": "not a quantity", "memory 1 Gi": "not a quantity", "memory 1e999999999": "not a quantity",
		"memory 2Ei": "too large", "cpu 1E": "too large", "nvidia.com/gpu 0.5": "whole number of devices", "a=b 1": "name of a resource",
	} {
		name, quantity, _ := strings.Cut(text, " ")
		if _, err := spec.ParseAmount(name, quantity); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
