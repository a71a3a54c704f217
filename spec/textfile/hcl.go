package textfile

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/weirflow/weir/structs/limits"
)

// DecodeHCL is Decode for a file of HCL, and also returns its tokens.
// It refuses what the parser would explain badly, or take minutes over.
func DecodeHCL(data []byte) ([]byte, hclsyntax.Tokens, *Fault) {
	text, fault := Decode(data)
	if fault != nil {
		return nil, nil, fault
	}
	// The parser sees the marker that closes a heredoc only if a newline follows it.
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(slices.Clip(text), '\n')
	}
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos) // the parser reports the same faults
	if offset, message := findMistake(text, tokens); message != "" {
		return nil, nil, faultAt(text, offset, message)
	}
	return text, tokens, nil
}

var (
	jsonOrYAML = regexp.MustCompile(`^([{\[]|---|[\w-]+:)`)
	// HCL expands a number such as 1e999999999 to all its digits.
	longExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3}`)
)

// findMistake returns the offset and the message of the first thing that DecodeHCL refuses, or no message.
func findMistake(text []byte, tokens hclsyntax.Tokens) (offset int, message string) {
	first := slices.IndexFunc(tokens, func(t hclsyntax.Token) bool {
		return t.Type != hclsyntax.TokenComment && t.Type != hclsyntax.TokenNewline
	})
	offset = tokens[first].Range.Start.Byte
	if jsonOrYAML.Match(text[offset:]) {
		return offset, "the file is JSON or YAML, and must be HCL, with lines such as name = \"value\""
	}
	joins := 0
	for i, token := range tokens {
		offset = token.Range.Start.Byte
		switch token.Type {
		case hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit:
			// The parser copies a whole text for each piece that it adds.
			if i > 0 && tokens[i-1].Type == token.Type {
				joins++
			}
			if err := limits.ExpressionNodes.Check("the number of line breaks, $ and % in texts", joins); err != nil {
				return offset, err.Error()
			}
		case hclsyntax.TokenNumberLit:
			if longExponent.Match(token.Bytes) {
				return offset, "the number's exponent is too large: put a text in quotes"
			}
		case hclsyntax.TokenInvalid:
			if r, _ := utf8.DecodeRune(token.Bytes); r == '\u00a0' {
				return offset, NoBreakSpace
			} else if !unicode.IsPrint(r) {
				return offset, fmt.Sprintf("HCL does not allow the invisible character %U", r)
			}
		}
	}
	return 0, ""
}
