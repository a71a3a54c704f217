package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// WorkflowReader reads the JSON of a Workflow as it arrives. An answer that breaks off ends with ErrUnavailable, never with io.EOF.
type WorkflowReader struct {
	// Metadata says which workflow it is. The JSON has it too.
	Metadata Metadata

	start bytes.Buffer
	rest  io.ReadCloser
}

// readAheadBytes is how much of an answer OpenWorkflow reads itself. Up to there, an answer that breaks off is asked for again.
const readAheadBytes = 256 << 10

// OpenWorkflow is Workflow for one that may be too large to hold: its JSON repeats a value for each step that has it.
// The caller closes the reader.
func (c *Client) OpenWorkflow(ctx context.Context, name string, options WorkflowOptions) (*WorkflowReader, Meta, error) {
	var reader *WorkflowReader
	r := request{method: http.MethodGet, path: pathIn(options.Archived, name), query: options.partValues(), keepOpen: true}
	r.consume = func(response *http.Response) error {
		reader = &WorkflowReader{rest: response.Body}
		err := reader.readAhead()
		if err != nil {
			response.Body.Close()
		}
		return err
	}
	header, err := c.send(ctx, r)
	if err != nil {
		return nil, readMeta(header), err
	}
	return reader, readMeta(header), nil
}

func (r *WorkflowReader) readAhead() error {
	if _, err := r.start.ReadFrom(io.LimitReader(r.rest, readAheadBytes)); err != nil {
		return err
	}
	in := json.NewDecoder(io.MultiReader(bytes.NewReader(r.start.Bytes()), io.TeeReader(r.rest, &r.start)))
	if _, err := in.Token(); err != nil {
		return err
	}
	for in.More() {
		name, err := in.Token()
		if err != nil {
			return err
		}
		if name == "metadata" {
			return in.Decode(&r.Metadata)
		}
		if err := in.Decode(new(json.RawMessage)); err != nil {
			return err
		}
	}
	return errors.New("it is not a workflow")
}

func (r *WorkflowReader) Read(p []byte) (int, error) {
	if r.start.Len() > 0 {
		return r.start.Read(p)
	}
	n, err := r.rest.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, context.Canceled) {
		err = fmt.Errorf("%w: the workflow %s broke off: %s", ErrUnavailable, r.Metadata.Name, err.Error())
	}
	return n, err
}

// Close ends the answer, whether or not it has been read.
func (r *WorkflowReader) Close() error { return r.rest.Close() }
