package api

import (
	"context"
)

// Graph is a picture of a workflow, laid out from top to bottom. It has no boxes until the workflow has a step.
type Graph struct {
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
	// Boxes has each frame before what lies in it.
	Boxes []Box  `json:"boxes"`
	Edges []Edge `json:"edges"`
}

// Box is a step, or a call that has not been reached.
type Box struct {
	// Key is the same in every answer, also before the step exists.
	Key   string `json:"key"`
	Title string `json:"title"`
	// X and Y are the top left corner, on the whole canvas.
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
	// Frame is set if its children lie inside it, below a title bar that is 36 high.
	Frame bool `json:"frame,omitempty"`
	// Step is absent until the call is reached.
	Step *Step `json:"step,omitempty"`
	// Wait is what the step, or its latest attempt, waits for, unless that is only its children.
	Wait *Wait `json:"wait,omitempty"`
	// Attempt is the latest of a Retry step.
	Attempt *Step `json:"attempt,omitempty"`
}

// Edge leads from a box to one that runs after it.
type Edge struct {
	// From and To are keys of boxes.
	From   string  `json:"from"`
	To     string  `json:"to"`
	Points []Point `json:"points"`
}

// Point is a place on the canvas.
type Point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// GraphOptions are the options of Graph.
type GraphOptions struct {
	Query
	// Open unfolds the steps with these Seqs, and Close folds them.
	Open, Close []uint64
	// Archived is as in WorkflowOptions.
	Archived bool
}

// Graph draws a workflow. As a blocking query it returns after any write, until the workflow has finished.
func (c *Client) Graph(ctx context.Context, workflow string, options GraphOptions) (*Graph, Meta, error) {
	query := options.values()
	setIfAny(query, "open", joinSeqs(options.Open))
	setIfAny(query, "close", joinSeqs(options.Close))
	return get[*Graph](ctx, c, pathIn(options.Archived, workflow)+"/graph", query)
}
