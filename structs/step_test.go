package structs

import (
	"testing"
	"unsafe"
)

func TestNamesMatchArgos(t *testing.T) {
	for path, want := range map[string]string{
		"": "wf", "[0]": "wf-511703626", "[0].a": "wf-3986212215", ".a(0)": "wf-669262296", ".onExit": "wf-403321795",
	} {
		if got := ArgoID("wf", path); got != want {
			t.Errorf("the ID of wf%s is %s, want %s", path, got, want)
		}
	}
	if got, want := PodName("wf", ".a", "build"), "wf-build-2962115457"; got != want {
		t.Errorf("the pod is %s, want %s", got, want)
	}
}

func TestWaitersSortByPriorityThenRoundThenAgeThenArrival(t *testing.T) {
	order := []Waiter{
		{Priority: 300, Round: 9}, {Priority: 1, Round: 9}, {Round: 255, Workflow: 9}, {Round: 256, Workflow: 1, Ticket: 9},
		{Round: 256, Workflow: 2, Ticket: 1}, {Round: 256, Workflow: 2, Ticket: 2}, {Priority: -1},
	}
	for i := range order[1:] {
		if order[i].Key() >= order[i+1].Key() {
			t.Errorf("%+v does not sort before %+v", order[i], order[i+1])
		}
	}
}

// A million of them are held at once. With its header of 8 bytes, a larger row would take 1,024.
func TestAStepFitsItsSizeClass(t *testing.T) {
	if size := unsafe.Sizeof(Step{}); size > 896-8 {
		t.Errorf("a step takes %d bytes", size)
	}
}
