package document

import "regexp"

// No message may quote a Secret's value. A slip of syntax can make part of one a key, an alias or a tag,
// so messages about a Secret quote nothing outside its metadata, and leave the rest to their line and column.

// mentionsSecret matches any file that may hold a Secret. It must guess, since a document that does not parse has no kind.
var mentionsSecret = regexp.MustCompile(`(?i:kind\W{1,20}secret)|\bSecret(List)?\b|stringData`)

const notShown = "(not shown)"

// redact returns a piece of the file for a message about its syntax, or a placeholder if the file may hold a Secret.
func (f *File) redact(text string) string {
	if f.mayHoldSecret == nil {
		f.mayHoldSecret = new(mentionsSecret.Match(f.text))
	}
	if *f.mayHoldSecret {
		return notShown
	}
	return text
}

// Conceal keeps an object's keys and values out of the messages of decoding, except for those of one member.
func (p Position) Conceal(except string) {
	for i, key := range p.node.keys {
		if key.text != except {
			key.conceal()
			p.node.items[i].conceal()
		}
	}
}

func (n *node) conceal() {
	if n.concealed {
		return
	}
	n.concealed = true
	for _, key := range n.keys {
		key.conceal()
	}
	for _, item := range n.items {
		item.conceal()
	}
}

// Describe returns what a message may call the value here.
func (p Position) Describe() string { return p.node.describe() }
