package eval

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs"
)

// This file stores large texts once for each workflow. Rendering notes the large texts that go into its results,
// and those are cut out of a value or a task before it is stored. A Secret is cut only out of tasks, since values outlive those.

// candidate is a large text that may occur inside rendered ones, and so may be cut out of them. hash is empty until it has been worked out.
type candidate struct {
	text, hash string
	// secretOf is set for a Secret's value, and is the allocation whose task has it.
	secretOf structs.AllocationID
}

// maxCandidates bounds the searches in one text.
const maxCandidates = 64

// note remembers a text as a candidate for sharing, if it is large enough.
func (c *Context) note(text, hash string) {
	if len(text) < structs.SharedBytes {
		return
	}
	c.candidates = slices.DeleteFunc(c.candidates, func(other *candidate) bool { return other.text == text })
	c.candidates = append(c.candidates[max(len(c.candidates)+1-maxCandidates, 0):], &candidate{text: text, hash: hash})
}

// noteLiterals notes the stretches between the tags of a text from the spec.
func (c *Context) noteLiterals(source string) {
	if len(source) < structs.SharedBytes {
		return
	}
	for piece, isTag := range lang.Pieces(source) {
		if !isTag {
			c.note(piece, "")
		}
	}
}

// text returns a value's text.
func (c *Context) text(value structs.Value) string {
	if value.Hash == "" {
		return value.Text
	}
	row := c.Draft.LargeValue(c.Header.ID, value.Hash)
	if len(row.Splices) == 0 {
		c.note(row.Rest, row.Hash)
		return row.Rest
	}
	return structs.Join(row.Rest, row.Splices, func(hash string) string { return c.text(structs.Value{Hash: hash}) })
}

// Value returns a text in the form in which a row holds it. A long text gets a row of its own, once for each workflow.
func (c *Context) Value(text string) structs.Value {
	if len(text) <= structs.InlineValueBytes {
		// A copy, or the row could keep a much longer text alive.
		return structs.Value{Text: strings.Clone(text)}
	}
	row := &structs.LargeValue{Workflow: c.Header.ID, Hash: c.hash(text)}
	if !c.Draft.Has(row) {
		row.Rest, row.Splices = c.cut(text, len(text)-1, c.candidates)
		c.store(row)
		c.Header.SplicedBytes += len(text) - len(row.Rest)
	}
	return structs.Value{Hash: row.Hash}
}

func (c *Context) hash(text string) string {
	c.charge(len(text))
	sum := sha256.Sum256([]byte(text))
	return string(sum[:20])
}

func (c *Context) store(row *structs.LargeValue) {
	c.Draft.Put(row)
	c.Header.Bytes += row.Bytes()
}

// Share gives an allocation its task, without the large texts that the task has in common with others.
func (c *Context) Share(allocation *structs.Allocation, task *structs.Task) {
	allocation.Task = task
	var secrets []*candidate
	for _, secret := range task.Secrets {
		if len(secret) >= structs.SharedBytes && len(secrets) < maxCandidates {
			secrets = append(secrets, &candidate{text: secret, secretOf: allocation.ID})
		}
	}
	if candidates := slices.Concat(secrets, c.candidates); len(candidates) > 0 {
		allocation.SetTask(task, func(text string) (string, []structs.Splice) { return c.cut(text, len(text), candidates) })
	}
}

// cut takes the shared candidates of up to maxBytes out of a text, the longest first.
func (c *Context) cut(text string, maxBytes int, candidates []*candidate) (string, []structs.Splice) {
	if len(text) < structs.SharedBytes {
		return text, nil
	}
	longestFirst := slices.SortedStableFunc(slices.Values(candidates), func(a, b *candidate) int { return cmp.Compare(len(b.text), len(a.text)) })
	var rest []byte
	var splices []structs.Splice
	var split func(text string, candidates []*candidate)
	split = func(text string, candidates []*candidate) {
		for i, in := range candidates {
			for len(in.text) <= min(len(text), maxBytes) {
				before, after, found := strings.Cut(text, in.text)
				c.charge(len(before) / 16) // A search is far faster than other handling.
				if !found || !c.isShared(in) {
					break
				}
				split(before, candidates[i+1:])
				text, splices = after, append(splices, structs.Splice{At: len(rest), Hash: in.hash})
			}
		}
		rest = append(rest, text...)
	}
	split(text, longestFirst)
	return string(rest), splices
}

// isShared reports whether a candidate has a row that a splice may name. A Secret's value gets one at once.
// Any other does when it is used for the second time, so a text that only one task has does not stay with the workflow.
func (c *Context) isShared(in *candidate) bool {
	if in.hash == "" {
		in.hash = c.hash(in.text)
	}
	if in.secretOf != 0 {
		if row := (&structs.SecretText{Hash: in.hash, Text: in.text}); !c.Draft.Has(row) {
			c.Draft.Put(row)
		}
		c.Draft.Put(&structs.SecretUse{Hash: in.hash, Allocation: in.secretOf})
		return true
	}
	if row := c.Draft.LargeValue(c.Header.ID, in.hash); row != nil {
		return len(row.Splices) == 0
	}
	again := true
	_, _ = c.used.get(in.hash, func() (struct{}, int, error) {
		again = false
		return struct{}{}, 0, nil
	})
	if again {
		c.store(&structs.LargeValue{Workflow: c.Header.ID, Hash: in.hash, Rest: strings.Clone(in.text)})
	}
	return again
}

// storedInput returns an input artifact as its step holds it.
func (c *Context) storedInput(a structs.Artifact) structs.Artifact {
	if a.Raw != nil && len(a.Raw.Data) >= structs.SharedBytes {
		a.Raw, a.RawHash = new(spec.RawArtifact), c.Value(a.Raw.Data).Hash
	}
	return a
}
