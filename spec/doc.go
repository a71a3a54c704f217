// Package spec holds the types of Argo Workflows' v4.1 schema, and of the few Kubernetes objects that workflows refer to. Start
// at Workflow and Template. Every type survives a round trip through encoding/json.
//
// The types say nothing about what Weir runs: package manifest reads and checks users' files, and package lang evaluates the
// tags and expressions inside them. Nothing here does I/O.
package spec
