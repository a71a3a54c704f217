package eval

import (
	"errors"
	"fmt"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// errNoEntry marks a ConfigMap or key that is not there, which a default or `optional` may excuse.
var errNoEntry = errors.New("not found")

// Argo reads parameters only from ConfigMaps that opt in with this label.
const (
	configMapTypeLabel = "workflows.argoproj.io/configmap-type"
	configMapParameter = "Parameter"
)

func (s *scope) configMap(name string) (*structs.ConfigMap, error) {
	name, err := s.render(name)
	if err != nil {
		return nil, err
	}
	if configMap := s.Draft.ConfigMap(s.Header.Namespace, name); configMap != nil {
		return configMap, nil
	}
	return nil, fmt.Errorf("ConfigMap %q %w in namespace %s", name, errNoEntry, s.Header.Namespace)
}

func (s *scope) configMapEntry(ref *spec.KeyRef) (*structs.ConfigMap, string, error) {
	configMap, err := s.configMap(ref.Name)
	if err != nil {
		return nil, "", err
	}
	key, err := s.render(ref.Key)
	if err != nil {
		return nil, "", err
	}
	value, ok := configMap.Data[key]
	if !ok {
		return nil, "", fmt.Errorf("key %q %w in ConfigMap %s", key, errNoEntry, configMap.Name)
	}
	return configMap, value, nil
}

func (s *scope) configMapParameter(ref *spec.KeyRef) (string, error) {
	configMap, value, err := s.configMapEntry(ref)
	if err == nil && configMap.Labels[configMapTypeLabel] != configMapParameter {
		return "", fmt.Errorf("ConfigMap %s needs the label %s: %s to supply parameters", configMap.Name, configMapTypeLabel, configMapParameter)
	}
	return value, err
}
