package task

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/structs"
)

// saveArtifacts saves a task's output artifacts and its log. The sandbox is nil if the main container never ran.
func (t *Task) saveArtifacts(sandbox driver.Sandbox) []structs.SavedArtifact {
	var saved []structs.SavedArtifact
	for i := range t.spec.Artifacts {
		output := &t.spec.Artifacts[i]
		saved = append(saved, t.save(output, func() (io.ReadCloser, error) {
			if sandbox == nil {
				return nil, fs.ErrNotExist
			}
			exporter, ok := sandbox.(driver.Exporter)
			if !ok {
				return nil, fmt.Errorf("the %s driver cannot save artifacts", t.driver.Name)
			}
			return exporter.Export(output.Path)
		}))
	}
	if t.spec.Log != nil {
		saved = append(saved, t.save(t.spec.Log, func() (io.ReadCloser, error) { return exportLog(t.runner.dir.Log(t.id)), nil }))
	}
	return saved
}

func (t *Task) save(output *structs.ArtifactOutput, export func() (io.ReadCloser, error)) structs.SavedArtifact {
	tarball, err := export()
	if errors.Is(err, fs.ErrNotExist) {
		return structs.SavedArtifact{Artifact: output.Artifact, Missing: true}
	}
	if err == nil {
		defer tarball.Close()
		var stored structs.Artifact
		stored, err = t.runner.store.Save(t.saving, output, tarball)
		if err == nil {
			return structs.SavedArtifact{Artifact: stored}
		}
	}
	if t.saving.Err() != nil {
		err = errors.New("the task was stopped, and its time to save artifacts ran out")
	}
	return structs.SavedArtifact{Artifact: output.Artifact, Problem: t.remark(err.Error())}
}

// exportLog returns a tarball of a finished log's text. It reads the log twice, as the size comes first.
func exportLog(dir string) io.ReadCloser {
	return driver.WriteTarball(func(tarball *tar.Writer) error {
		var size byteCount
		if err := logs.Copy(&size, dir); err != nil {
			return err
		}
		header := &tar.Header{Typeflag: tar.TypeReg, Name: structs.MainContainer + ".log", Mode: 0o644, Size: int64(size), ModTime: time.Now()}
		if err := tarball.WriteHeader(header); err != nil {
			return err
		}
		return logs.Copy(tarball, dir)
	})
}

type byteCount int64

func (n *byteCount) Write(data []byte) (int, error) {
	*n += byteCount(len(data))
	return len(data), nil
}
