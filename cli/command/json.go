package command

import (
	"bufio"
	"cmp"
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const bufferBytes = 32 << 10

// lenient lets strings and names through as they are. Checking for repeated names would keep them all in memory.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// CopyJSON writes a JSON document as ToJSON would, while it reads it.
func CopyJSON(to io.Writer, from io.Reader) error {
	buffered := bufio.NewWriterSize(to, bufferBytes)
	in, out := jsontext.NewDecoder(from, lenient), jsontext.NewEncoder(buffered, lenient, jsontext.WithIndent("  "))
	err := copyToken(out, in)
	for err == nil && in.StackDepth() > 0 {
		err = copyToken(out, in)
	}
	if err == nil {
		err = expectEnd(in)
	}
	return firstCause(err, buffered.Flush())
}

func copyToken(out *jsontext.Encoder, in *jsontext.Decoder) error {
	if in.PeekKind() == '"' {
		text, err := in.ReadValue()
		if err != nil {
			return err
		}
		return out.WriteValue(escapeUnprintable(text))
	}
	token, err := in.ReadToken()
	if err != nil {
		return err
	}
	return out.WriteToken(token)
}

// expectEnd reads on to the end of a document, where its reader may yet report a failure.
func expectEnd(in *jsontext.Decoder) error {
	_, err := in.ReadToken()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return cmp.Or(err, errors.New("something follows the document"))
}

// firstCause returns the first of two errors. It drops what package jsontext adds to the failure of a read or a write.
func firstCause(err, other error) error {
	if _, malformed := errors.AsType[*jsontext.SyntacticError](err); !malformed && errors.Unwrap(err) != nil {
		return errors.Unwrap(err)
	}
	return cmp.Or(err, other)
}

// DecodeShared decodes a JSON document, and keeps only one copy of a text that it repeats.
func DecodeShared(from io.Reader, into any) error {
	seen := map[string]string{}
	return json.UnmarshalRead(from, into, lenient, json.WithUnmarshalers(json.UnmarshalFromFunc(func(in *jsontext.Decoder, text *string) error {
		token, err := in.ReadToken()
		if err != nil || token.Kind() != '"' {
			return err
		}
		read := token.String()
		if _, known := seen[read]; !known {
			seen[read] = read
		}
		*text = seen[read]
		return nil
	})))
}
