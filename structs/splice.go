package structs

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
)

// SharedBytes is the length from which a text that recurs within other texts is stored only once.
const SharedBytes = 4 << 10

// Splice says that the text of a LargeValue has been cut out of another text, at the offset At of what remains.
// That value has no splices of its own. In a task, a splice may name a SecretText instead.
type Splice struct {
	At   int
	Hash string
}

// Join puts back what splices have cut out of a text. valueOf returns the text of a LargeValue.
func Join(rest string, splices []Splice, valueOf func(hash string) string) string {
	if len(splices) == 0 {
		return rest
	}
	var parts []string
	from := 0
	for _, splice := range splices {
		parts, from = append(parts, rest[from:splice.At], valueOf(splice.Hash)), splice.At
	}
	// Without its empty parts, a text that is all one value is not copied.
	return strings.Join(slices.DeleteFunc(append(parts, rest[from:]), func(part string) bool { return part == "" }), "")
}

// SetTask stores a task without the parts that cut takes out of its texts.
func (a *Allocation) SetTask(task *Task, cut func(text string) (string, []Splice)) {
	position := 0
	a.Task = task.mapTexts(func(text string) string {
		rest, splices := cut(text)
		if len(splices) > 0 {
			a.Cuts = append(a.Cuts, Cut{Text: position, Splices: splices})
		}
		position++
		return rest
	})
}

// Cut has the splices of one of a task's texts, which are numbered in the order of mapTexts.
type Cut struct {
	Text    int
	Splices []Splice
}

// SplicedHashes yields the hash in each splice of the allocation's task.
func (a *Allocation) SplicedHashes(yield func(string) bool) {
	for _, cut := range a.Cuts {
		for _, splice := range cut.Splices {
			if !yield(splice.Hash) {
				return
			}
		}
	}
}

// Joined returns the allocation with its whole task.
func (a *Allocation) Joined(valueOf func(hash string) string) *Allocation {
	if len(a.Cuts) == 0 {
		return a
	}
	joined, cuts, position := *a, a.Cuts, 0
	joined.Cuts, joined.Task = nil, a.Task.mapTexts(func(text string) string {
		if len(cuts) > 0 && cuts[0].Text == position {
			text, cuts = Join(text, cuts[0].Splices, valueOf), cuts[1:]
		}
		position++
		return text
	})
	return &joined
}

// mapTexts returns a copy of the task in which each text that may be large is replaced.
// The order is part of the stored format: a new text goes last, and only if its field is set.
func (t *Task) mapTexts(replace func(string) string) *Task {
	task := *t
	task.Script = replace(t.Script)
	for _, words := range []*[]string{&task.Command, &task.Args, &task.Env} {
		editEach(words, func(word *string) { *word = replace(*word) })
	}
	editEach(&task.Mounts, func(mount *Mount) {
		editEach(&mount.Files, func(file *MountedFile) { file.Data = replace(file.Data) })
	})
	editEach(&task.Inputs, func(input *ArtifactInput) {
		editEach(&input.Parts, func(part *ArtifactPart) {
			if part.Raw != nil {
				part.Raw = &spec.RawArtifact{Data: replace(part.Raw.Data)}
			}
		})
	})
	if t.Request != nil && t.Request.Body != nil {
		task.Request = new(*t.Request)
		task.Request.Body = append([]byte{}, replace(string(t.Request.Body))...)
	}
	editEach(&task.Containers, func(c *Container) { c.Task = c.Task.mapTexts(replace) })
	editEach(&task.Secrets, func(secret *string) { *secret = replace(*secret) })
	return &task
}

// editEach replaces a list by a copy whose items edit has changed.
func editEach[T any](list *[]T, edit func(*T)) {
	*list = slices.Clone(*list)
	for i := range *list {
		edit(&(*list)[i])
	}
}
