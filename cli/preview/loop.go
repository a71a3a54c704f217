package preview

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs/limits"
)

// loop lists a looped call's first items. If they are not known, one step with the tag {{item}} stands for them all.
func (w *walk) loop(call *program.Call, home string, outer scope) *Step {
	step := &Step{Name: call.Name, Type: typeLoop}
	outer = maps.Clone(outer)
	maps.DeleteFunc(outer, func(name string, _ value) bool { return name == "item" || strings.HasPrefix(name, "item.") })
	count, at := w.items(step, call.Call, outer)
	if at == nil {
		step.Steps = []*Step{w.instance(call, home, outer)}
		return step
	}
	step.Items = &count
	for i := 0; i < count && !w.full(step); i++ {
		if i == w.Items {
			step.Cut = fmt.Sprintf("%d more", count-i)
			break
		}
		item, s := at(i), maps.Clone(outer)
		set := func(name string, part lang.Item) {
			// The tags within withParam's list have been rendered already.
			s[name] = (value{part.Text(), true})
			if call.WithItems != nil {
				s[name] = w.render(step, part.Text(), outer)
			}
		}
		set("item", item)
		for key, field := range item.Fields() {
			set("item."+key, lang.Item(field))
		}
		child := w.instance(call, home, s)
		child.Name += limits.Shorten(w.render(step, item.Suffix(i), outer).text, 200)
		step.Steps = append(step.Steps, child)
	}
	return step
}

// items returns a loop's length and its items by position, or else says in the step what it runs over.
func (w *walk) items(step *Step, call *spec.Call, s scope) (int, func(int) lang.Item) {
	if call.WithSequence != nil {
		return w.sequence(step, call.WithSequence, s)
	}
	list := call.WithItems
	if call.WithParam != "" {
		over := w.render(step, call.WithParam, s)
		step.Over = over.text
		if !over.known {
			return 0, nil
		}
		if json.Unmarshal([]byte(over.text), &list) != nil {
			step.fail(fmt.Errorf("withParam: %.100q is not a JSON list", over.text))
			return 0, nil
		}
	}
	step.Over = ""
	return len(list), func(i int) lang.Item { return lang.Item(list[i]) }
}

func (w *walk) sequence(step *Step, sequence *spec.Sequence, s scope) (int, func(int) lang.Item) {
	var parts []string
	known := true
	number := func(field string, source spec.IntOrString) int64 {
		if source == "" {
			return 0
		}
		v := w.render(step, string(source), s)
		n, err := spec.IntOrString(strings.TrimSpace(v.text)).Int()
		parts, known = append(parts, field+" "+v.text), known && err == nil
		if v.known {
			step.fail(err)
		}
		return n
	}
	start, end, count := number("start", sequence.Start), number("end", sequence.End), number("count", sequence.Count)
	format := w.render(step, cmp.Or(sequence.Format, "%d"), s)
	if !known || !format.known {
		step.Over = "the sequence of " + strings.Join(parts, ", ")
		return 0, nil
	}
	length, stride := sequence.Span(start, end, count)
	step.fail(limits.LoopItems.Check("the loop", length))
	return length, func(i int) lang.Item { return lang.SequenceItem(format.text, start+stride*int64(i)) }
}
