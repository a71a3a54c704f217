package results

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/client/artifact"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	workflowFile  = "workflow.json"
	outputsFolder = "outputs"
	stepsFolder   = "steps"
)

// Folder writes one workflow's results for --output-dir. It goes on after a failure, so that one bad artifact does not lose the rest.
type Folder struct {
	dir string
	run *Run
	// steps has the folder of each step, by the step's name.
	steps map[string]string
	// logs are the open files, by their paths.
	logs   map[string]*os.File
	faults []error
}

// NewFolder writes the workflow's own file, with writeJSON, and the phases and values of its steps.
func NewFolder(dir string, run *Run, writeJSON func(io.Writer) error) *Folder {
	f := &Folder{dir: dir, run: run, steps: map[string]string{}, logs: map[string]*os.File{}}
	f.fail(create(filepath.Join(dir, workflowFile), writeJSON))
	f.writeOutputs(filepath.Join(dir, outputsFolder), run.Workflow.Status.Outputs)
	names := fileNames{}
	for _, step := range run.Steps {
		node, shown := run.Workflow.Status.Nodes[step.ID]
		if !shown || step.Type == render.TypeStepGroup {
			continue
		}
		own := filepath.Join(dir, stepsFolder, names.take(run.label(step.Name)))
		f.steps[step.Name] = own
		f.write(filepath.Join(own, "phase"), string(step.Phase))
		if step.Message != "" {
			f.write(filepath.Join(own, "message"), step.Message)
		}
		f.writeOutputs(own, node.Outputs)
	}
	return f
}

func (f *Folder) fail(err error) {
	// A full disk would otherwise be reported for every line of a log.
	const maxFaults = 10
	if err != nil && len(f.faults) < maxFaults {
		f.faults = append(f.faults, err)
	}
}

func (f *Folder) write(path, text string) {
	f.fail(create(path, func(file io.Writer) error {
		_, err := io.WriteString(file, text)
		return err
	}))
}

// create makes a file, and its folder if need be, and has fill write its contents.
func create(path string, fill func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Close())
}

func (f *Folder) writeOutputs(dir string, outputs *api.Outputs) {
	if outputs == nil {
		return
	}
	if outputs.ExitCode != "" {
		f.write(filepath.Join(dir, "exit-code"), outputs.ExitCode)
	}
	if outputs.Result != nil {
		f.write(filepath.Join(dir, "result"), *outputs.Result)
	}
	names := fileNames{}
	for _, p := range outputs.Parameters {
		f.write(filepath.Join(dir, "parameters", names.take(p.Name)), p.Value)
	}
}

// AddLog takes the next line of a step.
func (f *Folder) AddLog(line api.LogLine) {
	dir, known := f.steps[line.Step]
	if !known {
		return
	}
	text := line.Text
	if !line.Partial {
		text += "\n"
	}
	if line.AfterGap {
		text = msg.GapNotice + "\n" + text
	}
	f.appendTo(filepath.Join(dir, "log"), text)
	if line.Stream == "stdout" {
		f.appendTo(filepath.Join(dir, "stdout"), text)
	}
}

func (f *Folder) appendTo(path, text string) {
	const maxOpen = 64
	if f.logs[path] == nil {
		if len(f.logs) == maxOpen {
			f.closeLogs()
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			f.fail(err)
			return
		}
		f.logs[path] = file
	}
	_, err := f.logs[path].WriteString(text)
	f.fail(err)
}

func (f *Folder) closeLogs() {
	for _, file := range f.logs {
		f.fail(file.Close())
	}
	clear(f.logs)
}

// AddArtifacts writes each artifact as its task left it: under the task's step, and under outputs if it is the workflow's.
func (f *Folder) AddArtifacts(all []api.StoredArtifact, open func(api.StoredArtifact) (io.ReadCloser, error)) {
	status := f.run.Workflow.Status
	names := map[string]fileNames{} // by folder
	for _, stored := range all {
		outputs := status.Nodes[stored.StepID].Outputs
		if outputs == nil || stored.Deleted || stored.Name == structs.LogArtifact {
			continue
		}
		i := slices.IndexFunc(outputs.Artifacts, func(a api.Artifact) bool { return a.Name == stored.Name })
		if i < 0 {
			continue
		}
		own := outputs.Artifacts[i]
		var packing spec.Archive
		_ = json.Unmarshal(own.Archive, &packing) // Without one it is a tarball.
		save := func(dir, name string) {
			if names[dir] == nil {
				names[dir] = fileNames{}
			}
			if err := unpack(open, stored, packing, filepath.Join(dir, "artifacts", names[dir].take(name))); err != nil {
				f.fail(fmt.Errorf("the artifact %s of %s: %w", stored.Name, stored.DisplayName, err))
			}
		}
		save(f.steps[stored.Step], stored.Name)
		if status.Outputs == nil {
			continue
		}
		// A global output does not name its step, so it is recognised by its checksum and location.
		for _, global := range status.Outputs.Artifacts {
			if global.SHA256 == own.SHA256 && string(global.S3) == string(own.S3) && string(global.HTTP) == string(own.HTTP) {
				save(filepath.Join(f.dir, outputsFolder), global.Name)
			}
		}
	}
}

// unpack downloads an artifact to path, and unpacks it unless it is a zip file.
func unpack(open func(api.StoredArtifact) (io.ReadCloser, error), stored api.StoredArtifact, packing spec.Archive, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	body, err := open(stored)
	if err != nil {
		return err
	}
	defer body.Close()
	switch {
	case stored.Tree:
		return artifact.UnpackAt(body, path)
	case packing.Zip != nil:
		path += ".zip"
	case packing.None == nil:
		tarball, err := gzip.NewReader(body)
		if err != nil {
			return err
		}
		return artifact.UnpackAt(tarball, path)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, body)
	return errors.Join(err, file.Close())
}

// Close closes the logs, and returns the errors of the writes that failed.
func (f *Folder) Close() error {
	f.closeLogs()
	return errors.Join(f.faults...)
}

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
