// Package report keeps the benchmark's figures, and writes them into the manual.
package report

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weirflow/weir/bench/lab"
)

// Results are the latest figures of each workload, by its name. They are kept so that one workload can be measured again by itself.
type Results map[string][]lab.Figure

// Load reads what Save has written. A missing file has no results.
func Load(path string) (Results, error) {
	results := Results{}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return results, nil
	} else if err != nil {
		return nil, err
	}
	return results, json.Unmarshal(data, &results)
}

// Save replaces the file.
func (r Results) Save(path string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644))
}
