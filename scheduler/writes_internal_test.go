package scheduler

import (
	"reflect"
	"testing"

	"github.com/weirflow/weir/structs/msg"
)

// Otherwise its request IDs would collide with those of every namespace, and use up the room of the operators' own.
func TestAnEventWithANamespaceKeepsItsRequestIDThere(t *testing.T) {
	for _, h := range handlers {
		event := reflect.New(h.event).Elem()
		if namespace := event.FieldByName("Namespace"); namespace.IsValid() {
			namespace.SetString("team")
			if got := (msg.Write{Event: event.Interface().(msg.Event)}).Namespace(); got != "team" {
				t.Errorf("a %s keeps it in %q", h.event, got)
			}
		}
	}
}
