package results

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// marker is the file that lists which entries of an output folder the last run owns.
const marker = ".weir-output"

// Owns reports whether a path is an entry that a run has written into its output folder.
func Owns(path string) bool {
	listed, _ := os.ReadFile(filepath.Join(filepath.Dir(path), marker))
	return slices.Contains(strings.Fields(string(listed)), filepath.Base(path))
}

// Claim readies an output folder, and returns the folder for each of the workflows with these names.
// It removes what the last run wrote there, and refuses to touch anything else.
func Claim(dir string, workflows []string) (folders []string, _ error) {
	wanted := []string{workflowFile, outputsFolder, stepsFolder}
	folders = []string{dir}
	if len(workflows) > 1 {
		wanted, folders = nil, nil
		names := fileNames{}
		for _, workflow := range workflows {
			name := names.take(workflow)
			wanted, folders = append(wanted, name), append(folders, filepath.Join(dir, name))
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, name := range wanted {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil && !Owns(filepath.Join(dir, name)) {
			return nil, fmt.Errorf("%s exists, and no earlier run wrote it: move it away, or choose another folder", filepath.Join(dir, name))
		}
	}
	// Remove by the folder's entries and not by the marker's lines, which could lead outside the folder.
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); Owns(path) {
			if err := os.RemoveAll(path); err != nil {
				return nil, err
			}
		}
	}
	return folders, os.WriteFile(filepath.Join(dir, marker), []byte(strings.Join(wanted, "\n")+"\n"), 0o666)
}
