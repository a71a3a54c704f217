package archive

import (
	"bytes"
	"compress/flate"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/weirflow/weir/structs"
)

const owner structs.WorkflowID = 7

func sample() *Contents {
	return &Contents{
		SpecJSON: []byte(`{"entrypoint":"main"}`),
		Steps: []*structs.Step{{
			Workflow: owner, Seq: structs.EntrySeq, Path: "[0].a", Phase: structs.PhaseFailed,
			Inputs: []structs.Parameter{{Name: "p", Value: structs.Value{Hash: "h"}}},
		}},
		Values:  []*structs.LargeValue{{Workflow: owner, Hash: "h", Rest: "long"}},
		Globals: []*structs.Global{{Workflow: owner, Name: "g", Artifact: &structs.Artifact{Name: "a"}}},
	}
}

func TestAChunkIsReadWholeOrRefused(t *testing.T) {
	data := sample().Pack()
	if got, err := Unpack(&structs.Chunk{Workflow: owner, Data: data}); err != nil || !reflect.DeepEqual(got, sample()) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for n := range data {
		if got, err := Unpack(&structs.Chunk{Number: 3, Data: data[:n]}); got != nil || err == nil || !strings.Contains(err.Error(), "reading chunk 3") {
			t.Errorf("its first %d bytes gave %+v, %v", n, got, err)
		}
	}
}

// FuzzUnpack takes a chunk's contents before compression, since few changes to the compressed form get past DEFLATE.
func FuzzUnpack(f *testing.F) {
	for _, contents := range []*Contents{{}, sample(), {Steps: []*structs.Step{nil}}, {Values: []*structs.LargeValue{nil}}, {Globals: []*structs.Global{nil}}} {
		plain, err := io.ReadAll(flate.NewReader(bytes.NewReader(contents.Pack())))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(plain)
	}
	f.Add([]byte("\x81\xa5Steps\xdd\x7f\xff\xff\xff")) // it claims two billion steps
	f.Fuzz(func(t *testing.T, plain []byte) {
		contents, err := Unpack(&structs.Chunk{Workflow: owner, Data: compress(plain)})
		if err != nil {
			return
		}
		contents.Put(&structs.Spec{Workflow: owner}, func(row structs.Row) {
			if !strings.HasPrefix(row.Key(), owner.Key()) {
				t.Errorf("%+v belongs to another workflow", row)
			}
		})
		again, err := Unpack(&structs.Chunk{Workflow: owner, Data: contents.Pack()})
		if err != nil || again.Rows() != contents.Rows() {
			t.Errorf("%+v was packed again as %+v: %v", contents, again, err)
		}
	})
}
