package rpc

import (
	"testing"

	"github.com/weirflow/weir/structs/msg"
)

func TestTheDigestOfANewMethodFollowsFromItsRequest(t *testing.T) {
	type laterRequest struct {
		msg.ObjectRequest
		Force bool
	}
	request := msg.ObjectRequest{RequestID: "id", Namespace: "default", Name: "w"}
	digest := digestOf("Thing.Do", &request)
	if want := hash([]byte("Thing.Do"), []byte(`{"Name":"w","Namespace":"default","RequestID":"id"}`)); digest != want {
		t.Errorf("got %s, want %s", digest, want)
	}
	if digest != digestOf("Thing.Do", &laterRequest{ObjectRequest: request}) {
		t.Error("an added field changes the digest although it is not set")
	}
	if digest == digestOf("Thing.Do", &laterRequest{request, true}) || digest == digestOf("Thing.Undo", &request) {
		t.Error("another request, or another method, has the same digest")
	}
}
