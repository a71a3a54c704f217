package docker

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/weirflow/weir/client/driver"
)

// FuzzAStreamThatBreaksOffKeepsItsWholeFrames sends text in frames that alternate between the two streams.
func FuzzAStreamThatBreaksOffKeepsItsWholeFrames(f *testing.F) {
	f.Add([]byte("one\ntwo\n\xff\x00"), uint8(2), uint16(0))
	f.Add([]byte("\x01\x00\x00\x00\x00\x00\x00\x01 looks like a frame"), uint8(9), uint16(3))
	f.Add([]byte("[FATAL tini (7)] exec x failed: Permission denied\n"), uint8(255), uint16(0))
	f.Fuzz(func(t *testing.T, text []byte, frameBytes uint8, lost uint16) {
		const headerBytes, stdout, stderr = 8, 1, 2
		frames := slices.Collect(slices.Chunk(text, int(frameBytes)+1))
		arrived := max(len(text)+headerBytes*len(frames)-int(lost), 0)
		var sent []byte
		want := map[byte][]byte{}
		for i, frame := range frames {
			kind := byte(stderr - i%2)
			sent = append(binary.BigEndian.AppendUint32(append(sent, kind, 0, 0, 0), uint32(len(frame))), frame...)
			if len(sent) <= arrived {
				want[kind] = append(want[kind], frame...)
			}
		}
		dir := t.TempDir()
		files := map[byte]*os.File{stdout: must(os.Create(dir + "/out")), stderr: must(os.Create(dir + "/err"))}
		out := must(newOutput(driver.Stdio{Out: files[stdout], Err: files[stderr]}))
		out.copy(io.NopCloser(bytes.NewReader(sent[:arrived])))
		out.close()
		for kind, file := range files {
			if got := must(os.ReadFile(file.Name())); file.Close() != nil || !bytes.Equal(got, want[kind]) {
				t.Errorf("stream %d has %q, want %q", kind, got, want[kind])
			}
		}
		if why := out.whyNotRun(); why != "" && (len(want[stdout]) > 0 || !bytes.Contains(want[stderr], []byte("exec"))) {
			t.Errorf("a command that ran is said to have not: %s", why)
		}
	})
}
