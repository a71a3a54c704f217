package wire

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// asEncodingJSON gives the text that NewEncoder does. Package encoding/json itself builds a whole document before it writes any.
var asEncodingJSON = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false))

// WriteJSON writes a value as it encodes it, so a text that the value has in many places is never in memory twice.
func WriteJSON(to io.Writer, value any) error { return json.MarshalWrite(to, value, asEncodingJSON) }

// Object is a JSON object whose members are made while WriteJSON writes it. It must stop at the first error of add.
type Object func(add func(name string, value any) error) error

// MarshalJSONTo implements json.MarshalerTo.
func (o Object) MarshalJSONTo(out *jsontext.Encoder) error {
	return enclose(out, jsontext.BeginObject, jsontext.EndObject, func() error {
		return o(func(name string, value any) error {
			if err := out.WriteToken(jsontext.String(name)); err != nil {
				return err
			}
			return json.MarshalEncode(out, value)
		})
	})
}

// Array is to a JSON array what Object is to an object.
type Array func(add func(item any) error) error

// MarshalJSONTo implements json.MarshalerTo.
func (a Array) MarshalJSONTo(out *jsontext.Encoder) error {
	return enclose(out, jsontext.BeginArray, jsontext.EndArray, func() error {
		return a(func(item any) error { return json.MarshalEncode(out, item) })
	})
}

func enclose(out *jsontext.Encoder, begin, end jsontext.Token, fill func() error) error {
	if err := out.WriteToken(begin); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return err
	}
	return out.WriteToken(end)
}
