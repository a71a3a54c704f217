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

// item is one element of a loop, as valid JSON.
type item json.RawMessage

// items works out what a looped call runs over, and how many that is.
func (s *scope) items(call *spec.Call) (*structs.Items, int, error) {
	if call.WithSequence != nil {
		return s.sequence(call.WithSequence)
	}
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
		return f.text("withParam", call.WithParam), f.err
	}
	list := make([]json.RawMessage, len(call.WithItems))
	size := 0
	for i, raw := range call.WithItems {
		if list[i] = json.RawMessage(raw); bytes.Contains(raw, []byte("{{")) {
			list[i] = json.RawMessage(marshal(f.within(decode(list[i]))))
		}
		size += len(list[i])
		f.fail("withItems", limits.TaskBytes.Check("the rendered list", size))
	}
	return marshal(list), f.err
}

// within renders the strings of a decoded JSON value, so that what is inserted needs no escaping.
func (f *fields) within(value any) any {
	switch v := value.(type) {
	case string:
		return f.text("withItems", v)
	case []any:
		for i := range v {
			v[i] = f.within(v[i])
		}
	case map[string]any:
		rendered := make(map[string]any, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			rendered[f.text("withItems", key)] = f.within(v[key])
		}
		return rendered
	}
	return value
}

func (s *scope) sequence(sequence *spec.Sequence) (*structs.Items, int, error) {
	f := fields{scope: s}
	items := &structs.Items{
		Start:  f.number("withSequence.start", sequence.Start, 0),
		Step:   1,
		Format: cmp.Or(f.text("withSequence.format", sequence.Format), "%d"),
	}
	count := uint64(f.count("withSequence.count", sequence.Count, 0))
	if sequence.End != "" {
		end := f.number("withSequence.end", sequence.End, 0)
		if end < items.Start {
			items.Step = -1
		}
		// Unsigned, since the distance between two extreme numbers overflows.
		count = min(uint64(max(end, items.Start))-uint64(min(end, items.Start)), 1<<31) + 1
	}
	if f.err != nil {
		return nil, 0, &ReferenceError{f.err}
	}
	n := int(min(count, 1<<31))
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
func (c *Context) itemOf(s *structs.Step) item { return c.itemAt(c.step(s.Parent), s.Position) }

func (c *Context) itemAt(loop *structs.Step, position int) item {
	items := loop.Items
	if items.List == nil {
		return item(marshal(fmt.Sprintf(items.Format, items.Start+items.Step*int64(position))))
	}
	list, err := c.lists.get(items.List.Hash+items.List.Text, func() ([]json.RawMessage, int, error) {
		text := c.text(*items.List)
		list, err := parseList(text)
		c.charge(len(text))
		return list, len(text) + 32*len(list), err
	})
	if err != nil {
		panic(err) // it parsed when the loop began
	}
	return item(list[position])
}

// ItemSuffix is what an item adds to its loop's name, such as "(2:red)".
func (c *Context) ItemSuffix(loop *structs.Step, position int) string {
	label := dropParentheses.Replace(c.itemAt(loop, position).label())
	return fmt.Sprintf("(%d:%s)", position, limits.Shorten(label, limits.ItemNameBytes.Max))
}

var dropParentheses = strings.NewReplacer("(", "", ")", "")

// text is a string without its quotes, and any other value as compact JSON with sorted keys.
func (i item) text() string {
	value := decode(json.RawMessage(i))
	if text, ok := value.(string); ok {
		return text
	}
	return marshal(value)
}

func (i item) label() string {
	var parts []string
	switch i[0] {
	case '{':
		for key, value := range i.fields() {
			parts = append(parts, key+":"+item(value).text())
		}
		slices.Sort(parts)
		return strings.Join(parts, ",")
	case '[':
		list, _ := parseList(string(i))
		for _, element := range list {
			parts = append(parts, item(element).text())
		}
		return "[" + strings.Join(parts, " ") + "]"
	default:
		return i.text()
	}
}

// fields is nil unless the item is an object.
func (i item) fields() (fields map[string]json.RawMessage) {
	if i[0] == '{' {
		_ = json.Unmarshal(i, &fields)
	}
	return fields
}

func (i item) keys() []string { return slices.Sorted(maps.Keys(i.fields())) }

// variable gives "item" or "item.KEY".
func (i item) variable(name string) (string, error) {
	key, isField := strings.CutPrefix(name, "item.")
	if !isField {
		return i.text(), nil
	}
	if value, ok := i.fields()[key]; ok {
		return item(value).text(), nil
	}
	return "", fmt.Errorf("%w: the item %.100s has no such key", lang.ErrUnknown, []byte(i))
}

// decode reads valid JSON and keeps numbers as they were written.
func decode(raw json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

func canonical(raw json.RawMessage) json.RawMessage { return json.RawMessage(marshal(decode(raw))) }
