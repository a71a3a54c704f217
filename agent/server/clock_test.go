package server

import (
	"testing"
	"time"
)

func TestClockNeverGoesBack(t *testing.T) {
	var c clock
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	first, setBack, later := c.read(noon), c.read(noon.Add(-time.Hour)), c.read(noon.Add(time.Second))
	if setBack != first || later.Sub(first) != time.Second {
		t.Errorf("read %v, %v and %v", first.Std(), setBack.Std(), later.Std())
	}
}
