package eval

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// This file turns withItems, withParam and withSequence into a loop's items, and gives {{item}} its value.

// items works out what a looped call runs over, and how many that is.
func (s *scope) items(call *spec.Call) (items *structs.Items, count int, err error) {
	s.reads = readHash{}
	if call.WithSequence != nil {
		items, count, err = s.sequence(call.WithSequence)
	} else {
		items, count, err = s.list(call)
	}
	if err == nil {
		items.Basis = s.reads.takeBasis()
	}
	return items, count, err
}

func (s *scope) list(call *spec.Call) (*structs.Items, int, error) {
	text, err := s.itemsText(call)
	if err != nil {
		return nil, 0, &ReferenceError{err}
	}
	list, err := parseList(text)
	if err != nil {
		return nil, 0, fmt.Errorf("withParam: %.100q is not a JSON list: %w", text, err)
	}
	if err := limits.LoopItems.Check("the loop", len(list)); err != nil {
		return nil, 0, err
	}
	return &structs.Items{List: new(s.Value(text))}, len(list), nil
}

func (s *scope) itemsText(call *spec.Call) (string, error) {
	f := fields{scope: s}
	if call.WithParam != "" {
		text := f.text("withParam", call.WithParam)
		return text, f.err
	}
	list := make([]json.RawMessage, len(call.WithItems))
	size := 0
	for i, raw := range call.WithItems {
		list[i] = json.RawMessage(raw)
		if bytes.Contains(raw, []byte("{{")) {
			list[i] = json.RawMessage(lang.Marshal(f.renderJSON(lang.Decode(list[i]))))
		}
		size += len(list[i])
		f.fail("withItems", limits.TaskBytes.Check("the rendered list", size))
	}
	return lang.Marshal(list), f.err
}

// renderJSON renders the strings of a decoded JSON value, so that what is inserted needs no escaping.
func (f *fields) renderJSON(value any) any {
	switch v := value.(type) {
	case string:
		return f.text("withItems", v)
	case []any:
		for i := range v {
			v[i] = f.renderJSON(v[i])
		}
	case map[string]any:
		rendered := make(map[string]any, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			rendered[f.text("withItems", key)] = f.renderJSON(v[key])
		}
		return rendered
	}
	return value
}

func (s *scope) sequence(sequence *spec.Sequence) (*structs.Items, int, error) {
	f := fields{scope: s}
	items := &structs.Items{
		Start:  f.number("withSequence.start", sequence.Start, 0),
		Format: cmp.Or(f.text("withSequence.format", sequence.Format), "%d"),
	}
	count, end := f.count("withSequence.count", sequence.Count, 0), f.number("withSequence.end", sequence.End, 0)
	if f.err != nil {
		return nil, 0, &ReferenceError{f.err}
	}
	n, stride := sequence.Span(items.Start, end, count)
	items.Step = stride
	return items, n, limits.LoopItems.Check("the loop", n)
}

func parseList(text string) ([]json.RawMessage, error) {
	var list []json.RawMessage
	err := json.Unmarshal([]byte(text), &list)
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
		err = errors.New("it is another kind of JSON value")
	}
	return list, err
}

// itemOf returns the item that a child of a loop runs for.
func (c *Context) itemOf(s *structs.Step) lang.Item { return c.itemAt(c.step(s.Parent), s.Position) }

func (c *Context) itemAt(loop *structs.Step, position int) lang.Item {
	items := loop.Items
	if items.List == nil {
		return lang.SequenceItem(items.Format, items.Start+items.Step*int64(position))
	}
	list, err := c.lists.get(items.List.Hash+items.List.Text, func() ([]json.RawMessage, int, error) {
		text := c.text(*items.List)
		list, err := parseList(text)
		c.charge(len(text))
		return list, len(text) + 32*len(list), err
	})
	if err != nil {
		panic(err) // The same text was parsed when the loop began.
	}
	return lang.Item(list[position])
}

// ItemSuffix is what an item adds to its loop's name, such as "(2:red)".
func (c *Context) ItemSuffix(loop *structs.Step, position int) string {
	return c.itemAt(loop, position).Suffix(position)
}

func itemKeys(i lang.Item) []string { return slices.Sorted(maps.Keys(i.Fields())) }

// itemVariable gives "item" or "item.KEY".
func itemVariable(i lang.Item, name string) (string, error) {
	key, isField := strings.CutPrefix(name, "item.")
	if !isField {
		return i.Text(), nil
	}
	if value, ok := i.Fields()[key]; ok {
		return lang.Item(value).Text(), nil
	}
	return "", fmt.Errorf("%w: the item %.100s has no such key", lang.ErrUnknown, []byte(i))
}

// canonical rewrites JSON without spaces, and with sorted keys.
func canonical(raw json.RawMessage) json.RawMessage {
	return json.RawMessage(lang.Marshal(lang.Decode(raw)))
}
