package membership

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAFollowerIsBehindByTimeNotByCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p progress
		expect := func(what string, behind bool) {
			t.Helper()
			if p.isBehind() != behind {
				t.Errorf("%s: behind is %t", what, !behind)
			}
		}
		p.observe(0, 0, time.Now())
		expect("after a heartbeat alone", true)
		for second := range uint64(20) {
			time.Sleep(time.Second)
			p.observe(second*1000, (second+1)*1000, time.Now())
		}
		expect("always a second and a thousand entries behind", false)

		p.observe(20_000, 20_000, time.Now())
		p.observe(20_000, 20_001, time.Now())
		time.Sleep(healthyDelay)
		expect("just within the delay", false)
		time.Sleep(time.Nanosecond)
		p.observe(20_000, 20_001, time.Now())
		expect("without one entry for longer", true)
		p.observe(20_001, 20_001, time.Now())
		expect("with that entry", false)
	})
}
