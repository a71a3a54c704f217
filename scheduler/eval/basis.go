package eval

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs"
)

// readHash is a running hash of the texts that a scope has rendered and of the variables that those have read.
// It becomes the basis of a parameter (see structs.Basis), by which a rerun compares a value that differs from run to run.
// The value of such a variable therefore stays out of the hash, which only records that one was read.
//
// The hash is stored, so changing what goes into it makes a rerun repeat the steps that ran before the change.
type readHash struct {
	sum uint64
	// varies says how the variables that were read can differ, in the bits of structs.BasisBits.
	varies structs.Basis
	// readsLostAddress is set if the address of a daemon was read that is about to restart.
	readsLostAddress bool
	// readsParameters is set if a parameter of the workflow was read.
	readsParameters bool
}

func (r *readHash) addNumber(n uint64) {
	var pair [16]byte
	binary.LittleEndian.PutUint64(pair[:], r.sum)
	binary.LittleEndian.PutUint64(pair[8:], n)
	r.sum = xxhash.Sum64(pair[:])
}

func (r *readHash) addText(text string) { r.addNumber(xxhash.Sum64String(text)) }

func (r *readHash) addBasis(basis structs.Basis) {
	r.addNumber(uint64(basis))
	r.varies |= basis & structs.BasisBits
	r.readsLostAddress = r.readsLostAddress || basis == structs.BasisLost
}

func (r *readHash) addParameters(parameters ...structs.Parameter) {
	for _, p := range parameters {
		r.addText(p.Name)
		if p.Basis != 0 {
			r.addBasis(p.Basis)
		} else {
			r.addText(p.Text + p.Hash)
		}
	}
}

func (r *readHash) addArtifact(a *structs.Artifact) { r.addText(contentOf(a)) }

// contentOf returns a text that identifies an artifact's bytes: its checksum, or else its location.
func contentOf(a *structs.Artifact) string {
	switch {
	case a == nil:
		return ""
	case a.SHA256 != "":
		return a.SHA256 + "/" + a.SubPath
	default:
		return lang.Marshal(a.Location) + a.RawHash + a.Key + "/" + a.SubPath
	}
}

// takeBasis returns the basis of what has been read, and resets the hash. The basis is zero if nothing varies.
func (r *readHash) takeBasis() structs.Basis {
	read := *r
	*r = readHash{}
	switch {
	case read.readsLostAddress:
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
func (s *scope) BeginExpression() {
	s.outerReads = s.reads
	s.reads.varies = 0
}

// EndExpression implements lang.Observer. An expression that does not vary counts by its value, since it may use only a part of what it reads.
func (s *scope) EndExpression(value string) {
	s.note(value, "")
	if s.reads.varies == 0 {
		s.reads.sum = s.outerReads.sum
		s.reads.addText(value)
	}
	s.reads.varies |= s.outerReads.varies
}

// recordRead adds a variable that the scope has looked up to the hash.
func (s *scope) recordRead(name, value string) {
	root, rest, _ := strings.Cut(name, ".")
	field, key, _ := strings.Cut(rest, ".")
	switch {
	case root == "workflow":
		s.recordWorkflowVariable(field, key, value)
	case root == "inputs" && field == "parameters":
		s.recordParameter(s.body.Inputs, key)
	case root == "inputs" && !strings.HasSuffix(key, ".path"):
		s.reads.addArtifact(structs.FindArtifact(s.body.InputArtifacts, key))
	case root == "item":
		s.recordItem(value)
	case (root == "steps" || root == "tasks") && rest != "name" && s.describesRun(root, field, key):
		s.reads.varies |= structs.BasisRun
		s.reads.readsLostAddress = s.reads.readsLostAddress || (key == "ip" && s.body.Seq == s.restarting.scope && slices.Contains(s.restarting.daemons, field))
	case root == "pod" || root == "node" || root == "retries" || root == "lastRetry":
		s.reads.varies |= structs.BasisRun
	default:
		s.reads.addText(value)
	}
}

// describesRun reports whether steps.NAME.FIELD differs from run to run, as an ID, a node or a time does, and an outcome does not.
// A daemon's status and exit code differ too, since others read them before it has ended.
func (s *scope) describesRun(root, name, field string) bool {
	if field != "status" && field != "exitCode" {
		return !strings.HasPrefix(field, "outputs")
	}
	_, step := s.sibling(root, name)
	template := s.Template(step)
	return template != nil && template.IsDaemon()
}

func (s *scope) recordWorkflowVariable(field, key, value string) {
	switch field {
	case "parameters":
		s.reads.readsParameters = true
		s.recordParameter(s.Draft.Spec(s.Header.ID).Parameters, key)
	case "name", "uid", "creationTimestamp":
		s.reads.varies |= structs.BasisRun
	case "status", "duration", "failures":
		s.reads.varies |= structs.BasisMoment
	case "outputs":
		s.reads.varies |= structs.BasisMoment
		s.recordGlobal(key)
	default:
		s.reads.addText(value)
	}
}

// recordGlobal tells GlobalsRead of a global output that was read.
func (s *scope) recordGlobal(key string) {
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

// recordParameter adds the named parameter. If there is none, the whole list was read as JSON, so it adds all.
func (s *scope) recordParameter(parameters []structs.Parameter, name string) {
	if p := structs.FindParameter(parameters, name); p != nil {
		s.reads.addParameters(*p)
	} else {
		s.reads.addParameters(parameters...)
	}
}

func (s *scope) recordItem(value string) {
	if basis := s.step(s.item.Parent).Items.Basis; basis != 0 {
		s.reads.addBasis(basis)
	} else {
		s.reads.addText(value)
	}
}
