package logs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// soleSource is a log that one container writes.
type soleSource struct{ *Source }

func (s soleSource) Close() error {
	s.End()
	return s.w.Close()
}

func newLog(t *testing.T) (soleSource, string) {
	dir := filepath.Join(t.TempDir(), "log")
	return soleSource{NewWriter(dir, func(error) {}).Source("")}, dir
}

func readAll(t *testing.T, dir string, offset int64) (lines []msg.LogLine, next int64) {
	t.Helper()
	for {
		reply, err := Read(dir, offset)
		must(t, err)
		lines, offset = append(lines, reply.Lines...), reply.Next
		if !reply.More {
			return lines, offset
		}
	}
}

func texts(lines []msg.LogLine) (texts []string) {
	for _, line := range lines {
		texts = append(texts, line.Text)
	}
	return texts
}

func TestSilentTaskCreatesNothing(t *testing.T) {
	w, dir := newLog(t)
	must(t, w.Close())
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder exists")
	}
	if lines, _ := readAll(t, dir, 0); len(lines) > 0 {
		t.Errorf("got %v", lines)
	}
}

func TestStreamsKeepTheirLinesApart(t *testing.T) {
	w, dir := newLog(t)
	w.Add(false, []byte("he"))
	w.Add(true, []byte("oops\n\n\x00\xff\r\nun"))
	w.Add(false, []byte("llo\nlast"))
	must(t, w.Close())
	lines, _ := readAll(t, dir, 0)
	var got []string
	for _, line := range lines {
		got = append(got, fmt.Sprintf("%t:%s", line.Stderr, line.Text))
	}
	want := []string{"true:oops", "true:", "true:\x00\xff\r", "false:hello", "false:last", "true:un"}
	if !slices.Equal(got, want) || lines[0].At == 0 {
		t.Errorf("got %q, want %q; the first is at %d", got, want, lines[0].At)
	}
}

func TestSourcesKeepTheirLinesApart(t *testing.T) {
	main, dir := newLog(t)
	side := main.w.Source("[side] ")
	main.Add(false, []byte("he"))
	side.Add(false, []byte("one\ntw"))
	main.Add(false, []byte("llo\n"))
	side.End()
	must(t, main.Close())
	var text strings.Builder
	must(t, Copy(&text, dir))
	if want := "[side] one\nhello\n[side] tw\n"; text.String() != want {
		t.Errorf("got %q, want %q", text.String(), want)
	}
}

func TestLongLinesAreSplitBetweenCharacters(t *testing.T) {
	full := strings.Repeat("a", limits.LogLineBytes)
	for _, piece := range []int{1000, 1 << 20} {
		w, dir := newLog(t)
		for data := range slices.Chunk([]byte(full+"\n"+full+full+"b\n"+full[1:]+"é"), piece) {
			w.Add(false, data)
		}
		must(t, w.Close())
		if lines, _ := readAll(t, dir, 0); !slices.Equal(texts(lines), []string{full, full, full, "b", full[1:], "é"}) {
			t.Errorf("in pieces of %d: got %.5q", piece, texts(lines))
		}
		var joined strings.Builder
		must(t, Copy(&joined, dir))
		if joined.String() != full+"\n"+full+full+"b\n"+full[1:]+"é\n" {
			t.Errorf("in pieces of %d: the copy has %d lines", piece, strings.Count(joined.String(), "\n"))
		}
	}
}

func TestACopySaysThatLinesAreGone(t *testing.T) {
	w, dir := newLog(t)
	w.Add(false, []byte("first\n"))
	w.w.rotate()
	w.Add(false, []byte("second\n"))
	must(t, w.Close())
	must(t, os.Remove(filePath(dir, 0)))
	var text strings.Builder
	must(t, Copy(&text, dir))
	if got := text.String(); !strings.HasPrefix(got, "weir: earlier lines were dropped") || !strings.HasSuffix(got, "\nsecond\n") {
		t.Errorf("got %q", got)
	}
}

func TestRotation(t *testing.T) {
	w, dir := newLog(t)
	padding := strings.Repeat(" ", 10_000) + "\n"
	total := (limits.LogFiles + 1) * limits.LogFileBytes / len(padding)
	numbers := func(lines []msg.LogLine, first int) {
		t.Helper()
		for i, line := range lines {
			if want := strconv.Itoa(first + i); !strings.HasPrefix(line.Text, want+" ") {
				t.Fatalf("got line %.10q, want %s", line.Text, want)
			}
		}
	}

	afterGap := func(line msg.LogLine) bool { return line.AfterGap }

	var followed int
	var offset int64
	for i := range total {
		w.Add(false, []byte(strconv.Itoa(i)+padding))
		if i%300 == 0 || i == total-1 {
			var lines []msg.LogLine
			lines, offset = readAll(t, dir, offset)
			numbers(lines, followed)
			if slices.ContainsFunc(lines, afterGap) {
				t.Fatal("a follower that kept up was told of a gap")
			}
			followed += len(lines)
		}
	}
	must(t, w.Close())
	files, err := fileNumbers(dir)
	must(t, err)
	if followed != total || len(files) != limits.LogFiles {
		t.Errorf("a follower saw %d lines of %d; the files are %v", followed, total, files)
	}

	kept, _ := readAll(t, dir, 0)
	numbers(kept, total-len(kept))
	for _, count := range []int{1, 1500, total} {
		offset, err := Tail(dir, count)
		must(t, err)
		lines, _ := readAll(t, dir, offset)
		if want := min(count, len(kept)); len(lines) != want {
			t.Errorf("a tail of %d has %d lines, want %d", count, len(lines), want)
		}
		numbers(lines, total-len(lines))
		if want := count > len(kept); lines[0].AfterGap != want || slices.ContainsFunc(lines[1:], afterGap) {
			t.Errorf("a tail of %d: want a gap at the start (%t) and none later", count, want)
		}
	}
}

func TestUnwritableLogDropsLinesAndSaysSo(t *testing.T) {
	w := NewWriter(filepath.Join(t.TempDir(), "no", "parent"), func(error) {})
	w.Source("").Add(false, []byte("a\n"))
	if w.Close() == nil {
		t.Error("no error")
	}
}

func writeFiles(t *testing.T, contents ...[]byte) string {
	dir := t.TempDir()
	for number, content := range contents {
		must(t, os.WriteFile(filePath(dir, int64(number)), content, 0o600))
	}
	return dir
}

func stored(text string) string { return string(linePrefix(5, false)) + text + "\n" }

func TestDamageShowsAndHidesNothingElse(t *testing.T) {
	for name, damage := range map[string]string{
		"zeros":           "\x00\x00\x00\n",
		"several lines":   "a\n\nb\n",
		"another stream":  strings.Replace(stored("x"), "out", "ouz", 1),
		"a negative time": "-" + stored("x")[1:],
		"a page and more": strings.Repeat("\x00", pageBytes+10) + "\n",
	} {
		dir := writeFiles(t, []byte(stored("before")+damage+stored("after")+stored("torn")[:prefixBytes+2]))
		lines, _ := readAll(t, dir, 0)
		want := []string{"before", "weir: lines are missing here, as the node's file " + dir + "/0 is damaged", "after"}
		if got := slices.Compact(texts(lines)); !slices.Equal(got, want) {
			t.Errorf("%s: got %.100q", name, got)
		}
	}
}

func TestAFileTakesLinesUpToItsLimit(t *testing.T) {
	for over, want := range [][]int64{{0}, {0, 1}} {
		w, dir := newLog(t)
		w.Add(false, []byte("first\n"))
		// Pretend that so much was written that one more line leaves the file a byte short of its limit, or reaches it.
		w.w.size = fileBytes - 1 - int64(len(stored("last"))) + int64(over)
		w.Add(false, []byte("last\n"))
		must(t, w.Close())
		if got, err := fileNumbers(dir); err != nil || !slices.Equal(got, want) {
			t.Errorf("%d over: got the files %v and %v", over, got, err)
		}
	}
}

func TestOnlyTheFileBeyondTheCountDropsTheOldest(t *testing.T) {
	w, dir := newLog(t)
	for written := 1; written <= limits.LogFiles+1; written++ {
		w.Add(false, []byte(strconv.Itoa(written)+"\n"))
		w.w.size = fileBytes - 1
		lines, _ := readAll(t, dir, 0)
		if dropped := written > limits.LogFiles; len(lines) != min(written, limits.LogFiles) || lines[0].AfterGap != dropped {
			t.Errorf("after %d files: got %v", written, lines)
		}
	}
	must(t, w.Close())
}

func FuzzAnyFilesAreReadToTheirEnd(f *testing.F) {
	f.Add([]byte(stored("a")+stored("")), []byte(stored("b")+"00"), uint32(0), uint8(1))
	f.Add([]byte("\x00\x00\n9999999999999999999 err x\n"), []byte{}, uint32(1), uint8(200))
	f.Add([]byte{}, []byte("\n\n"), uint32(fileBytes), uint8(0))
	f.Fuzz(func(t *testing.T, first, second []byte, offset uint32, count uint8) {
		dir := writeFiles(t, first, second)
		tail, err := Tail(dir, int(count))
		must(t, err)
		if lines, _ := readAll(t, dir, tail); len(lines) > int(count) {
			t.Errorf("a tail of %d has %d lines", count, len(lines))
		}
		lines, next := readAll(t, dir, int64(offset))
		if again, _ := readAll(t, dir, next); next < int64(offset) || len(again) > 0 {
			t.Errorf("from %d it ends at %d, after which come %v", offset, next, again)
		}
		for _, line := range lines {
			if line.At < 0 || strings.Contains(line.Text, "\n") {
				t.Errorf("got the line %+v", line)
			}
		}
	})
}

func FuzzWhatIsPrintedIsReadBack(f *testing.F) {
	f.Add([]byte("a\n\nb"), uint8(0))
	f.Add([]byte(stored("like a stored line")+"\x00\xff\r\n"), uint8(6))
	f.Fuzz(func(t *testing.T, printed []byte, piece uint8) {
		printed = printed[:min(len(printed), limits.LogLineBytes)]
		w, dir := newLog(t)
		for data := range slices.Chunk(printed, int(piece)+1) {
			w.Add(false, data)
		}
		must(t, w.Close())
		var got strings.Builder
		must(t, Copy(&got, dir))
		if got.String() != string(printed) && got.String() != string(printed)+"\n" {
			t.Errorf("got %q", got.String())
		}
	})
}
