package eval

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs"
)

// reading is a running hash of the texts that a scope has rendered and the variables that they have read.
// Of a variable that differs from run to run it only notes that there was one. See structs.Basis.
//
// The hash is stored, so changing what goes into it makes a rerun repeat the steps that ran before the change.
type reading struct {
	sum uint64
	// varies has the bits of structs.BasisBits.
	varies structs.Basis
	// lost is set by the address of a daemon that is to be started again, and parameters by any of the workflow's.
	lost, parameters bool
}

func (r *reading) addNumber(n uint64) {
	var pair [16]byte
	binary.LittleEndian.PutUint64(pair[:], r.sum)
	binary.LittleEndian.PutUint64(pair[8:], n)
	r.sum = xxhash.Sum64(pair[:])
}

func (r *reading) addText(text string) { r.addNumber(xxhash.Sum64String(text)) }

func (r *reading) addBasis(basis structs.Basis) {
	r.addNumber(uint64(basis))
	r.varies |= basis & structs.BasisBits
	r.lost = r.lost || basis == structs.BasisLost
}

func (r *reading) addParameters(parameters ...structs.Parameter) {
	for _, p := range parameters {
		r.addText(p.Name)
		if p.Basis != 0 {
			r.addBasis(p.Basis)
		} else {
			r.addText(p.Text + p.Hash)
		}
	}
}

func (r *reading) addArtifact(a *structs.Artifact) { r.addText(contentOf(a)) }

// contentOf tells an artifact from one with other bytes: by its checksum, or else by where it is.
func contentOf(a *structs.Artifact) string {
	switch {
	case a == nil:
		return ""
	case a.SHA256 != "":
		return a.SHA256 + "/" + a.SubPath
	default:
		return lang.Marshal(a.Place) + a.Key + "/" + a.SubPath
	}
}

// take returns the basis of what has been read, and starts afresh.
func (r *reading) take() structs.Basis {
	read := *r
	*r = reading{}
	switch {
	case read.lost:
		return structs.BasisLost
	case read.varies == 0:
		return 0
	default:
		return structs.Basis(read.sum)&^structs.BasisBits | read.varies
	}
}

// Varies implements lang.Observer.
func (s *scope) Varies() { s.reads.varies |= structs.BasisMoment }

// BeginExpression implements lang.Observer.
func (s *scope) BeginExpression() { s.earlierReads, s.reads.varies = s.reads, 0 }

// EndExpression implements lang.Observer. An expression that does not vary counts by its value, since it may use only a part of what it reads.
func (s *scope) EndExpression(value string) {
	if s.reads.varies == 0 {
		s.reads.sum = s.earlierReads.sum
		s.reads.addText(value)
	}
	s.reads.varies |= s.earlierReads.varies
}

// note adds a variable that the scope has given.
func (s *scope) note(name, value string) {
	root, rest, _ := strings.Cut(name, ".")
	field, key, _ := strings.Cut(rest, ".")
	switch {
	case root == "workflow":
		s.noteWorkflowVariable(field, key, value)
	case root == "inputs" && field == "parameters":
		s.noteParameter(s.body.Inputs, key)
	case root == "inputs" && !strings.HasSuffix(key, ".path"):
		s.reads.addArtifact(structs.FindArtifact(s.body.InputArtifacts, key))
	case root == "item":
		s.noteItem(value)
	case (root == "steps" || root == "tasks") && rest != "name" && s.describesRun(root, field, key):
		s.reads.varies |= structs.BasisRun
		s.reads.lost = s.reads.lost || (key == "ip" && s.body.Seq == s.restarting.scope && slices.Contains(s.restarting.daemons, field))
	case root == "pod" || root == "node" || root == "retries" || root == "lastRetry":
		s.reads.varies |= structs.BasisRun
	default:
		s.reads.addText(value)
	}
}

// describesRun reports whether a field of one of the body's calls tells of its run, as its ID, node and times do, and not of its outcome.
// A daemon's outcome is not known when others read it.
func (s *scope) describesRun(root, name, field string) bool {
	if field != "status" && field != "exitCode" {
		return !strings.HasPrefix(field, "outputs")
	}
	_, step := s.sibling(root, name)
	template := s.Template(step)
	return template != nil && template.IsDaemon()
}

func (s *scope) noteWorkflowVariable(field, key, value string) {
	switch field {
	case "parameters":
		s.reads.parameters = true
		s.noteParameter(s.Draft.Spec(s.Header.ID).Parameters, key)
	case "name", "uid", "creationTimestamp":
		s.reads.varies |= structs.BasisRun
	case "status", "duration", "failures":
		s.reads.varies |= structs.BasisMoment
	case "outputs":
		s.reads.varies |= structs.BasisMoment
		s.noteGlobal(key)
	default:
		s.reads.addText(value)
	}
}

func (s *scope) noteGlobal(key string) {
	if s.globals == nil {
		return
	}
	kind, name, _ := strings.Cut(key, ".")
	g := &structs.Global{Workflow: s.Header.ID, Name: name}
	if kind == "artifacts" {
		g.Artifact = &structs.Artifact{}
	}
	*s.globals = append(*s.globals, g)
}

// noteParameter adds the parameter of that name, or else all, which have then been read as JSON.
func (s *scope) noteParameter(parameters []structs.Parameter, name string) {
	if p := structs.FindParameter(parameters, name); p != nil {
		s.reads.addParameters(*p)
	} else {
		s.reads.addParameters(parameters...)
	}
}

func (s *scope) noteItem(value string) {
	if basis := s.step(s.item.Parent).Items.Basis; basis != 0 {
		s.reads.addBasis(basis)
	} else {
		s.reads.addText(value)
	}
}
