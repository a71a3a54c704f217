package lang

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/structs/limits"
)

// Item is one element of a loop, as valid JSON.
type Item json.RawMessage

func SequenceItem(format string, n int64) Item { return Item(Marshal(fmt.Sprintf(format, n))) }

// Text is a string without its quotes, and any other value as compact JSON with sorted keys.
func (i Item) Text() string {
	value := Decode(json.RawMessage(i))
	if text, ok := value.(string); ok {
		return text
	}
	return Marshal(value)
}

// Suffix is what the item adds to its loop's name, such as "(2:red)".
func (i Item) Suffix(position int) string {
	return fmt.Sprintf("(%d:%s)", position, limits.Shorten(dropParentheses.Replace(i.label()), limits.ItemNameBytes.Max))
}

var dropParentheses = strings.NewReplacer("(", "", ")", "")

// label is the item as Argo shows it in a step's name.
func (i Item) label() string {
	var parts []string
	switch i[0] {
	case '{':
		for key, value := range i.Fields() {
			parts = append(parts, key+":"+Item(value).Text())
		}
		slices.Sort(parts)
		return strings.Join(parts, ",")
	case '[':
		var list []json.RawMessage
		_ = json.Unmarshal(i, &list)
		for _, element := range list {
			parts = append(parts, Item(element).Text())
		}
		return "[" + strings.Join(parts, " ") + "]"
	default:
		return i.Text()
	}
}

// Fields is nil unless the item is an object.
func (i Item) Fields() (fields map[string]json.RawMessage) {
	if i[0] == '{' {
		_ = json.Unmarshal(i, &fields)
	}
	return fields
}

// Decode reads valid JSON and keeps numbers as they were written.
func Decode(raw json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

// Marshal writes compact JSON with sorted keys, and leaves <, > and & alone.
func Marshal[T any](value T) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // only strings, and values that came from JSON, get here
	}
	return strings.TrimSuffix(out.String(), "\n")
}
