package command

import (
	"bytes"
	"io"
	"iter"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
)

// Format is the value of -o. Empty means text for people.
type Format string

const (
	FormatJSON Format = "json"
	FormatYAML Format = "yaml"
	FormatName Format = "name"
)

// Printer writes a command's results in the format that was asked for.
type Printer struct {
	out     *Stream
	Format  Format
	printed bool
}

// AddOutput gives cmd the flag -o.
func (env *Env) AddOutput(cmd *cobra.Command) *Printer {
	p := &Printer{out: env.Stdout}
	cmd.Flags().VarP(OneOf(&p.Format, FormatJSON, FormatYAML, FormatName), "output", "o", "print in this `FORMAT`: json, yaml or name")
	return p
}

// TextStream returns the stream for trees and logs. With -o that is standard error, so that standard output holds only results.
func (env *Env) TextStream(p *Printer) *Stream {
	if p.Format != "" {
		return env.Stderr
	}
	return env.Stdout
}

// Structured reports whether whole objects are printed.
func (p *Printer) Structured() bool { return p.Format == FormatJSON || p.Format == FormatYAML }

// Print writes one result: as an object, as its names, or as text.
func (p *Printer) Print(object any, names []string, text func() []string) (err error) {
	var data []byte
	switch p.Format {
	case FormatName:
		p.out.Print(names...)
	case FormatJSON:
		data, err = ToJSON(object, "  ")
	case FormatYAML:
		data, err = ToYAML(object)
		if p.printed {
			p.out.Print("---")
		}
	default:
		p.out.Print(text()...)
	}
	p.printed = true
	if err == nil && len(data) > 0 {
		_, err = p.out.Write(data)
	}
	return err
}

// PrintDocument is Print for an object that arrives as JSON. The format must be a structured one.
func (p *Printer) PrintDocument(document io.Reader) error {
	defer func() { p.printed = true }()
	if p.Format == FormatJSON {
		return CopyJSON(p.out, document)
	}
	if p.printed {
		p.out.Print("---")
	}
	return CopyYAML(p.out, document)
}

// PrintOne writes an object whose text is one line.
func (p *Printer) PrintOne(object any, name, line string) error {
	return p.Print(object, []string{name}, func() []string { return []string{line} })
}

// PrintBlock writes an object whose text is several lines, with a blank one after the object before.
func (p *Printer) PrintBlock(object any, name string, lines []string) error {
	return p.Print(object, []string{name}, func() []string {
		if p.printed {
			p.out.Print("")
		}
		return lines
	})
}

// ListPrinter writes a list part by part. Its output is that of Print for the whole list, except that each part of a table is aligned by itself.
type ListPrinter[T any] struct {
	*Printer
	Name func(T) string
	Draw func([]T) []string
	// Table is set if the first line that Draw returns is a heading, which is then written only once.
	Table bool
	// Count is how many items have been written.
	Count int
}

// Add writes the next items.
func (p *ListPrinter[T]) Add(items []T) (err error) {
	if len(items) == 0 {
		return nil
	}
	var data []byte
	switch p.Format {
	case FormatName:
		p.out.Print(lists.Map(items, p.Name)...)
	case FormatYAML:
		data, err = ToYAML(items)
	case FormatJSON:
		// The array stays open until End, and a later part has a comma in place of its bracket.
		data, err = ToJSON(items, "  ")
		data = bytes.TrimSuffix(data, []byte(endOfArray))
		if err == nil && p.Count > 0 {
			data[0] = ','
		}
	default:
		lines := p.Draw(items)
		if p.Table && p.Count > 0 {
			lines = lines[1:]
		}
		p.out.Print(lines...)
	}
	p.Count += len(items)
	if err == nil && len(data) > 0 {
		_, err = p.out.Write(data)
	}
	return err
}

const endOfArray = "\n]\n"

// End must be called after the last part.
func (p *ListPrinter[T]) End() (err error) {
	if p.Count == 0 && p.Structured() {
		return p.Print([]T{}, nil, nil)
	}
	if p.Format == FormatJSON {
		_, err = p.out.Write([]byte(endOfArray))
	}
	return err
}

// Abandon takes the place of End if the rest of the list cannot be read. What has been written then does not parse as a shorter list.
func (p *ListPrinter[T]) Abandon() {
	if p.Count > 0 && p.Format == FormatYAML {
		_, _ = io.WriteString(p.out, brokenYAML) // The command is failing anyway.
	}
}

// Collect gathers the items of a list. The result is never nil, which JSON would show as null.
func Collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	list := []T{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, nil
}

// AllPages reads every page of a list.
func AllPages[T any](read func(api.Page) ([]T, api.Meta, error)) ([]T, error) {
	return Collect(api.All(read))
}
