package eval

import (
	"errors"
	"fmt"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// errNoEntry marks a ConfigMap, Secret or key that does not exist. That is allowed if the reference is optional or has a default.
var errNoEntry = errors.New("not found")

// Argo reads parameters only from ConfigMaps that opt in with this type.
const parameterType = "Parameter"

// object is a ConfigMap or a Secret. Its values are never rendered, and never quoted in an error.
type object struct {
	kind, name   string
	labels, data map[string]string
	// binary is a ConfigMap's binaryData, which only volumes show.
	binary map[string]string
}

// object reads a ConfigMap or a Secret of the workflow's own namespace.
func (s *scope) object(kind, name string) (object, error) {
	name, err := s.render(name)
	if err != nil {
		return object{}, err
	}
	if kind == spec.KindSecret {
		if row := s.Draft.Secret(s.Header.Namespace, name); row != nil {
			return object{kind, name, row.Labels, row.Data, nil}, nil
		}
	} else if row := s.Draft.ConfigMap(s.Header.Namespace, name); row != nil {
		row, err := s.wholeConfigMap(row)
		return object{kind, name, row.Labels, row.Data, row.BinaryData}, err
	}
	return object{}, fmt.Errorf("%s %q %w in namespace %s", kind, name, errNoEntry, s.Header.Namespace)
}

func (o object) value(key string) (string, error) {
	value, ok := o.data[key]
	if _, binary := o.binary[key]; binary {
		return "", fmt.Errorf("key %q %w in the data of %s %s; only a volume can show its binaryData", key, errNoEntry, o.kind, o.name)
	} else if !ok {
		return "", fmt.Errorf("key %q %w in %s %s", key, errNoEntry, o.kind, o.name)
	}
	return value, nil
}

// file is value for a volume, which can also show binaryData.
func (o object) file(key string) (string, error) {
	if value, ok := o.binary[key]; ok {
		return value, nil
	}
	return o.value(key)
}

func (s *scope) objectEntry(kind string, ref *spec.KeyRef) (object, string, error) {
	o, err := s.object(kind, ref.Name)
	if err != nil {
		return o, "", err
	}
	key, err := s.render(ref.Key)
	if err != nil {
		return o, "", err
	}
	value, err := o.value(key)
	s.noteEntry(o, value)
	return o, value, err
}

// noteEntry notes the value of a ConfigMap's entry as a candidate for sharing.
func (c *Context) noteEntry(o object, value string) {
	if o.kind == spec.KindConfigMap {
		c.note(value, "")
	}
}

func (s *scope) configMapParameter(ref *spec.KeyRef) (string, error) {
	configMap, value, err := s.objectEntry(spec.KindConfigMap, ref)
	if err == nil && configMap.labels[structs.LabelConfigMapType] != parameterType {
		return "", fmt.Errorf("ConfigMap %s needs the label %s: %s to supply parameters", configMap.name, structs.LabelConfigMapType, parameterType)
	}
	return value, err
}

func isOptionalAndAbsent(err error, optional bool) bool {
	return optional && errors.Is(err, errNoEntry)
}
