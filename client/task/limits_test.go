package task

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// captured calls print with a task's standard output, and returns the result and the log's folder.
func captured(t *testing.T, print func(io.Writer)) (result, dir string) {
	dir = filepath.Join(t.TempDir(), "log")
	log := logs.NewWriter(dir, func(error) {})
	c, err := newCapture(log.Source(""), true)
	must(t, err)
	stdout, stderr, err := driver.Stdio{Out: c.stdout.write, Err: c.stderr.write}.Duplicate()
	must(t, err)
	must(t, stderr.Close())
	c.begin(nil, func(work func()) func() { return work })
	print(stdout)
	must(t, stdout.Close())
	result = c.finish()
	must(t, log.Close())
	return result, dir
}

func TestTheResultIsWholeUpToItsLimit(t *testing.T) {
	full := "a" + strings.Repeat("x", limits.ParameterBytes.Max-1)
	// A longer one comes back longer than the limit, which is how the servers know.
	for printed, want := range map[string]string{
		full: full, full + "\n": full, full + "z": full + "z", full + "\n\n": full + "\n", full + "\n\nmore": full + "\n", full + full: full + "ax",
	} {
		got, _ := captured(t, func(stdout io.Writer) {
			_, err := io.WriteString(stdout, printed)
			must(t, err)
		})
		if got != want {
			t.Errorf("of %d bytes, the result has %d and starts with %.3q", len(printed), len(got), got)
		}
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestEndlessOutputTakesBoundedMemoryAndDisk(t *testing.T) {
	testenv.Slow(t)
	const kept = limits.LogFiles * limits.LogFileBytes
	mostMemory := int64(limits.ParameterBytes.Max) + 4<<20
	for name, piece := range map[string][]byte{
		"lines":      bytes.Repeat([]byte(strings.Repeat("x", 1023)+"\n"), 64),
		"no newline": bytes.Repeat([]byte("x"), 64<<10),
	} {
		before := liveBytes()
		_, dir := captured(t, func(stdout io.Writer) {
			for range (kept + limits.LogFileBytes/2) / len(piece) {
				_, err := stdout.Write(piece)
				must(t, err)
			}
			if grown := liveBytes() - before; grown > mostMemory {
				t.Errorf("%s: memory has grown by %d bytes", name, grown)
			}
		})
		files, err := os.ReadDir(dir)
		must(t, err)
		var size int64
		for _, file := range files {
			info, err := file.Info()
			must(t, err)
			size += info.Size()
		}
		if size > kept || size < kept-limits.LogFileBytes {
			t.Errorf("%s: the log has %d bytes", name, size)
		}
		must(t, os.RemoveAll(dir))
	}
}

// sizedFiles is a sandbox in which each file's name is its size.
type sizedFiles struct{ driver.Sandbox }

func (sizedFiles) Open(name string) (io.ReadCloser, error) {
	size, err := strconv.Atoi(name)
	return io.NopCloser(bytes.NewReader(make([]byte, size))), err
}

func TestOutputsAreTakenUpToTheLimitOnAllOfThem(t *testing.T) {
	var files []structs.OutputFile
	for left := limits.TaskBytes.Max; left > 0; left -= limits.ParameterBytes.Max {
		files = append(files, structs.OutputFile{Path: strconv.Itoa(min(left, limits.ParameterBytes.Max))})
	}
	var end structs.TaskEnd
	readParameters(sizedFiles{}, append(files, structs.OutputFile{Path: "1"}), &end)
	total := 0
	for _, value := range end.Outputs {
		total += len(value.Value)
	}
	if last := end.Outputs[len(files)]; total != limits.TaskBytes.Max || !last.TooLarge || !strings.Contains(last.Problem, limits.TaskBytes.Name) {
		t.Errorf("%d bytes were taken, and one more gave %+v", total, last)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
