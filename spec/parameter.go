package spec

import "slices"

// Arguments are what a caller passes to a template.
type Arguments struct {
	Parameters []Parameter `json:"parameters,omitempty" merge:"Name"`
	Artifacts  []Artifact  `json:"artifacts,omitempty" merge:"Name"`
}

// Inputs are what a template accepts.
type Inputs struct {
	Parameters []Parameter `json:"parameters,omitempty" merge:"Name"`
	Artifacts  []Artifact  `json:"artifacts,omitempty" merge:"Name"`
}

// Outputs are what a template yields. Result and ExitCode appear only in a step's status.
type Outputs struct {
	Parameters []Parameter `json:"parameters,omitempty" merge:"Name"`
	Artifacts  []Artifact  `json:"artifacts,omitempty" merge:"Name"`
	Result     *string     `json:"result,omitempty"`
	ExitCode   *string     `json:"exitCode,omitempty"`
}

// Parameter is a named string. A nil Value differs from an empty one.
type Parameter struct {
	Name        string     `json:"name,omitempty"`
	Value       *Text      `json:"value,omitempty"`
	Default     *Text      `json:"default,omitempty"`
	ValueFrom   *ValueFrom `json:"valueFrom,omitempty"`
	GlobalName  string     `json:"globalName,omitempty"`
	Enum        []Text     `json:"enum,omitempty"`
	Description *Text      `json:"description,omitempty"`
}

// ValueFrom names the source of a parameter's value. Default stands in when the source is missing.
type ValueFrom struct {
	Path            string  `json:"path,omitempty"`
	Parameter       string  `json:"parameter,omitempty"`
	Expression      string  `json:"expression,omitempty"`
	ConfigMapKeyRef *KeyRef `json:"configMapKeyRef,omitempty"`
	Supplied        *Empty  `json:"supplied,omitempty"`
	JSONPath        string  `json:"jsonPath,omitempty"`
	JQFilter        string  `json:"jqFilter,omitempty"`
	Event           string  `json:"event,omitempty"`
	Default         *Text   `json:"default,omitempty"`
}

func FindParameter(parameters []Parameter, name string) *Parameter {
	if i := slices.IndexFunc(parameters, func(p Parameter) bool { return p.Name == name }); i >= 0 {
		return &parameters[i]
	}
	return nil
}
