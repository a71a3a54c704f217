package spec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Text is a string that may be written as any scalar. It is always written back as a string.
type Text string

// UnmarshalJSON accepts a string, a number or a boolean.
func (t *Text) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, (*string)(t)) }

// Quantity is an amount in Kubernetes' notation, such as 500m or 1Gi.
type Quantity = Text

// IntOrString is a whole number, or a string whose tags will yield one. Empty means unset.
type IntOrString string

func (s IntOrString) String() string { return string(s) }

// Int returns the number. It fails while the text still holds a tag.
func (s IntOrString) Int() (int64, error) {
	n, err := strconv.ParseInt(string(s), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%.80q is not a whole number", string(s))
	}
	return n, nil
}

// MarshalJSON writes a number as a number.
func (s IntOrString) MarshalJSON() ([]byte, error) {
	if n, err := s.Int(); err == nil && strconv.FormatInt(n, 10) == string(s) {
		return []byte(s), nil
	}
	return json.Marshal(string(s))
}

// UnmarshalJSON accepts a number or a string.
func (s *IntOrString) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, (*string)(s)) }

func unmarshalScalar(data []byte, s *string) error {
	switch data[0] {
	case '"', 'n':
		return json.Unmarshal(data, s)
	case '{', '[':
		return fmt.Errorf("expected a string, a number or a boolean, not %.40s", data)
	}
	*s = string(data)
	return nil
}

// Raw is any value, kept as compact JSON and not interpreted.
type Raw []byte

// Item is one element of withItems.
type Item = Raw

// MarshalJSON returns the value itself.
func (r Raw) MarshalJSON() ([]byte, error) {
	if r == nil {
		return []byte("null"), nil
	}
	return r, nil
}

// UnmarshalJSON keeps a compact copy of data. It undoes the escaping of <, > and & that
// encoding/json applies to whatever it writes, so a value reads the same before and after storage.
func (r *Raw) UnmarshalJSON(data []byte) error {
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return err
	}
	*r = compact.Bytes()
	if bytes.Contains(*r, []byte(`\u`)) {
		*r = Raw(unescapeHTML.Replace(compact.String()))
	}
	return nil
}

// The first pair steps over an escaped backslash, whatever follows it.
var unescapeHTML = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// Empty is a setting that is either present, as {}, or absent.
type Empty struct{}
