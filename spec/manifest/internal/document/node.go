package document

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/spec/textfile"
	"github.com/weirflow/weir/structs/limits"
)

type kind uint8

const (
	nullKind kind = iota
	stringKind
	boolKind
	numberKind
	listKind
	mapKind
)

type point = textfile.Point

// node is one value. An anchored node is shared by all its aliases.
type node struct {
	at        point
	text      string // a scalar as written
	value     string // a scalar as read: "true" for yes, "493" for 0755
	keys      []*node
	items     []*node // a list's entries, or the values of keys
	kind      kind
	concealed bool // part of a Secret
	literal   bool // a | block, whose lines are the file's

	// These flags mark what could not be read, so that one mistake is reported only once.
	invalid    bool // the value itself is wrong
	unknownKey bool // the object has a key that fits no field
	damaged    bool // one of the above is set here or below
}

func (n *node) isScalar() bool { return n.kind < listKind }

func (n *node) addMember(key, value *node) {
	n.keys = append(n.keys, key)
	n.items = append(n.items, value)
}

// find returns the index of key, or -1.
func (n *node) find(key string) int {
	return slices.IndexFunc(n.keys, func(k *node) bool { return k.text == key })
}

// describe returns what a message may call the value.
func (n *node) describe() string {
	switch {
	case n.kind == listKind:
		return "a list"
	case n.kind == mapKind:
		return "an object"
	case n.concealed:
		return notShown
	default:
		return strconv.Quote(limits.Shorten(n.text, 60))
	}
}

func stringNode(at point, text string) *node {
	return &node{at: at, kind: stringKind, text: text, value: text}
}

// plainNode reads an unquoted scalar by the rules of YAML 1.1, as Argo does.
func plainNode(at point, text string) *node {
	n := stringNode(at, text)
	switch text {
	case "", "~", "null", "Null", "NULL":
		n.kind, n.value = nullKind, "null"
	case "true", "True", "TRUE", "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
		n.kind, n.value = boolKind, "true"
	case "false", "False", "FALSE", "n", "N", "no", "No", "NO", "off", "Off", "OFF":
		n.kind, n.value = boolKind, "false"
	default:
		if number, ok := readNumber(text); ok {
			n.kind, n.value = numberKind, number
		}
	}
	return n
}

var (
	longInteger = regexp.MustCompile(`^-?[1-9][0-9]*$`)
	decimal     = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)
)

// readNumber returns a YAML 1.1 number in JSON's notation, or false if text is not a number.
func readNumber(text string) (string, bool) {
	if strings.IndexByte("+-.0123456789", text[0]) < 0 {
		return "", false
	}
	text = strings.ReplaceAll(text, "_", "")
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return strconv.FormatInt(n, 10), true
	}
	if longInteger.MatchString(text) {
		return text, true
	}
	if !decimal.MatchString(text) {
		return "", false
	}
	f, err := strconv.ParseFloat(text, 64)
	return strconv.FormatFloat(f, 'f', -1, 64), err == nil
}

// clone copies the lists and objects at and below n, and their values.
func (n *node) clone() *node {
	c := *n
	c.keys, c.items = slices.Clone(n.keys), slices.Clone(n.items)
	for i, item := range c.items {
		c.items[i] = item.clone()
	}
	return &c
}
