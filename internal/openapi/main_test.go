package main

import (
	"bytes"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func TestTheCommittedFilesAreUpToDate(t *testing.T) {
	t.Chdir("../..")
	for path, want := range generate() {
		if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date (%v): run `make openapi`, and read the difference", path, err)
		}
	}
}

func TestTheBaseAgreesWithTheCode(t *testing.T) {
	t.Chdir("../..")
	document, err := openapi3.NewLoader().LoadFromData(base)
	if err != nil {
		t.Fatal(err)
	}
	for name, literal := range readSchemas(nil).literals {
		code := strings.Trim(literal, `"`)
		refusal := document.Components.Responses[strings.ReplaceAll(http.StatusText(wire.StatusOf(msg.Code(code))), " ", "")]
		if strings.HasPrefix(name, "Code") && (refusal == nil || !strings.Contains(*refusal.Value.Description, "`"+code+"`: ")) {
			t.Errorf("the error %s is not described under its status", code)
		}
	}
	schema := func(name string) *openapi3.Schema { return document.Components.Parameters[name].Value.Schema.Value }
	if document.Servers[0].URL != api.DefaultAddress || schema("namespace").Default != api.DefaultNamespace {
		t.Error("the default address or namespace differs")
	}
	if int(*schema("limit").Max) != limits.PageItems.Max || int(*schema("Idempotency-Key").MaxLength) != limits.RequestIDBytes.Max {
		t.Error("the limit of a page or of a request ID differs")
	}
}
