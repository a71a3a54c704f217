package eval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// ResumeAt is when a suspend step that begins now ends by itself, or zero.
func (c *Context) ResumeAt(s *structs.Step) (structs.Time, error) {
	f := fields{scope: c.bodyScope(s)}
	text := strings.TrimSpace(f.text("suspend.duration", c.Template(s).Suspend.Duration))
	if text == "" {
		return 0, f.err
	}
	d, err := spec.ParseDuration(text)
	f.fail("suspend.duration", err)
	return c.Now.Add(d), f.err
}

func isSupplied(p *spec.Parameter) bool {
	return p != nil && p.ValueFrom != nil && p.ValueFrom.Supplied != nil
}

// CheckSupply refuses values that a waiting suspend step cannot take.
func (c *Context) CheckSupply(s *structs.Step, values []structs.NamedText) error {
	for _, value := range values {
		if !isSupplied(spec.FindParameter(c.Template(s).Outputs.Parameters, value.Name)) {
			return fmt.Errorf("%s has no output parameter %s with valueFrom.supplied", c.Header.DisplayName(s), value.Name)
		}
		if structs.FindParameter(s.Outputs, value.Name) != nil {
			return fmt.Errorf("the output parameter %s of %s has already been set", value.Name, c.Header.DisplayName(s))
		}
	}
	return nil
}

// CheckResume refuses to let a suspend step succeed while an output has no value, given those about to be supplied.
func (c *Context) CheckResume(s *structs.Step, values []structs.NamedText) error {
	for _, name := range c.Template(s).Required() {
		if structs.FindParameter(s.Outputs, name) == nil && !slices.ContainsFunc(values, func(value structs.NamedText) bool { return value.Name == name }) {
			return fmt.Errorf("the output parameter %s of %s has not been set, and has no default", name, c.Header.DisplayName(s))
		}
	}
	return nil
}

// suppliedValue returns the value that a person has set for an output, or else the input of that name if the output has no default.
func suppliedValue(s *structs.Step, declared *spec.Parameter) *structs.Parameter {
	if p := structs.FindParameter(s.Outputs, declared.Name); p != nil || declared.ValueFrom.Default != nil {
		return p
	}
	return structs.FindParameter(s.Inputs, declared.Name)
}
