// Package archive packs a workflow's rows into compressed chunks (chunk.go), and reads workflows that are stored that way (read.go).
// Those are the copies that `resubmit --memoized` starts from, and the workflows that format 1 archived.
package archive

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/internal/msgpack"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// Contents is the rows of one chunk. Stored, it is msgpack compressed with DEFLATE, under the format version of its plan.
type Contents struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	SpecJSON  []byte
	Linked    []byte
	Templates []structs.Object
	Steps     []*structs.Step
	Values    []*structs.LargeValue
	Globals   []*structs.Global
}

// Rows is the number of rows, the spec included.
func (c *Contents) Rows() int {
	return min(len(c.SpecJSON), 1) + len(c.Steps) + len(c.Values) + len(c.Globals)
}

// Full reports whether the chunk should take no more rows. Unpacking a chunk must fit in one plan of planRows rows.
func (c *Contents) Full(planRows int) bool {
	size := len(c.SpecJSON) + len(c.Linked) + structs.ObjectBytes(c.Templates)
	for _, s := range c.Steps {
		size += structs.ArtifactsWeight(s.InputArtifacts)
	}
	for _, value := range c.Values {
		size += value.Bytes()
	}
	return c.Rows() > planRows/2 || size >= limits.PlanBytes
}

// AddStep adds a finished step. It clears the step's allocation, whose files belong to the workflow that ran it.
func (c *Contents) AddStep(s *structs.Step) {
	s = new(*s)
	s.Allocation, s.Node = 0, ""
	c.Steps = append(c.Steps, s)
}

// Compressors are kept because each takes a megabyte to set up.
var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // fails only on an unknown level
	return w
}}

// Pack returns a chunk's data.
func (c *Contents) Pack() []byte {
	var plain []byte
	codec.NewEncoderBytes(&plain, msgpack.Strict).MustEncode(c)
	return compress(plain)
}

func compress(plain []byte) []byte {
	var packed bytes.Buffer
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	w.Reset(&packed)
	_, _ = w.Write(plain) // writing to a buffer cannot fail
	_ = w.Close()
	return packed.Bytes()
}

// Unpack decodes a chunk. Its rows get the chunk's workflow ID, since a memoized resubmission copies chunks to a new workflow.
func Unpack(chunk *structs.Chunk) (*Contents, error) {
	var c Contents
	plain, err := io.ReadAll(flate.NewReader(bytes.NewReader(chunk.Data)))
	if err == nil {
		err = codec.NewDecoderBytes(plain, msgpack.Strict).Decode(&c)
	}
	if err == nil && (slices.Contains(c.Steps, nil) || slices.Contains(c.Values, nil) || slices.Contains(c.Globals, nil)) {
		err = errors.New("it has an empty row")
	}
	if err != nil {
		return nil, fmt.Errorf("reading chunk %d of the archived workflow: %w", chunk.Number, err)
	}
	for _, s := range c.Steps {
		s.Workflow = chunk.Workflow
	}
	for _, value := range c.Values {
		value.Workflow = chunk.Workflow
	}
	for _, global := range c.Globals {
		global.Workflow = chunk.Workflow
	}
	return &c, nil
}

// Put calls put with each row. stored is the workflow's Spec row, whose large fields are in the chunk.
func (c *Contents) Put(stored *structs.Spec, put func(structs.Row)) {
	if c.SpecJSON != nil {
		whole := *stored
		whole.JSON, whole.Linked, whole.Templates = c.SpecJSON, c.Linked, c.Templates
		put(&whole)
	}
	for _, s := range c.Steps {
		put(s)
	}
	for _, value := range c.Values {
		put(value)
	}
	for _, global := range c.Globals {
		put(global)
	}
}
