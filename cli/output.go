package cli

import (
	"iter"

	"github.com/spf13/cobra"
)

// format is the value of -o. Empty means text for people.
type format string

const (
	formatJSON format = "json"
	formatYAML format = "yaml"
	formatName format = "name"
)

// printer writes a command's results in the format that was asked for.
type printer struct {
	out     *stream
	format  format
	printed bool
}

// printer gives cmd the flag -o.
func (a *app) printer(cmd *cobra.Command) *printer {
	p := &printer{out: a.stdout}
	cmd.Flags().VarP(oneOf(&p.format, formatJSON, formatYAML, formatName), "output", "o", "print in this `FORMAT`: json, yaml or name")
	return p
}

// beside returns where trees and logs go, which is out of the way of -o.
func (a *app) beside(p *printer) *stream {
	if p.format != "" {
		return a.stderr
	}
	return a.stdout
}

// structured reports whether whole objects are printed.
func (p *printer) structured() bool { return p.format == formatJSON || p.format == formatYAML }

// print writes one result: as an object, as its names, or as text.
func (p *printer) print(object any, names []string, text func() []string) (err error) {
	var data []byte
	switch p.format {
	case formatName:
		p.out.print(names...)
	case formatJSON:
		data, err = toJSON(object, "  ")
	case formatYAML:
		data, err = toYAML(object)
		if p.printed {
			p.out.print("---")
		}
	default:
		p.out.print(text()...)
	}
	p.printed = true
	if err == nil && len(data) > 0 {
		_, err = p.out.Write(data)
	}
	return err
}

// printOne writes an object whose text is one line.
func (p *printer) printOne(object any, name, line string) error {
	return p.print(object, []string{name}, func() []string { return []string{line} })
}

// printBlock writes an object whose text is several lines, with a blank one after the object before.
func (p *printer) printBlock(object any, name string, lines []string) error {
	return p.print(object, []string{name}, func() []string {
		if p.printed {
			p.out.print("")
		}
		return lines
	})
}

// collect gathers the pages of a list. The result is never nil, which JSON would show as null.
func collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	list := []T{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, nil
}

func mapped[T, U any](list []T, convert func(T) U) []U {
	results := make([]U, len(list))
	for i, item := range list {
		results[i] = convert(item)
	}
	return results
}
