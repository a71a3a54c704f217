package manifest

import (
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest/internal/document"
	"github.com/weirflow/weir/spec/textfile"
)

// Parameter is one -p name=value.
type Parameter struct {
	Name, Value string
}

// ReadParameters reads a file that maps names to values. A scalar keeps its spelling, so 1.10 is not 1.1.
// A list or a map becomes JSON, as a loop's item does.
func ReadParameters(source Source) (parameters []Parameter, _ []Fault) {
	parsed := document.Parse(source.Name, source.Data)
	lines := map[string]int{}
	for _, root := range parsed.Documents {
		if !root.IsObject() || root.Field("apiVersion").Exists() && root.Field("metadata").IsObject() {
			root.Errorf("expected a map from parameters' names to their values, such as `size: 10`")
			continue
		}
		for name, at := range root.Members {
			if !spec.ParameterName.MatchString(name) {
				at.Key().Errorf("%.80q is not a valid parameter name: %s", name, spec.ParameterNameAdvice)
			} else if line, twice := lines[name]; twice {
				at.Key().Errorf("the parameter %q is already set on line %d", name, line)
			}
			lines[name] = at.Key().Line()
			value := at.Text()
			if at.IsObject() || at.IsList() {
				value = string(*document.Decode[spec.Raw](at))
			}
			parameters = append(parameters, Parameter{name, value})
		}
	}
	if len(parameters) == 0 && !parsed.Failed() {
		parsed.Warn(textfile.Start, "the file sets no parameter")
	}
	return parameters, parsed.Faults()
}
