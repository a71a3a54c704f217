package command

import (
	"iter"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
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
