package logs

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// pageBytes bounds one read. It holds the longest line several times over.
const pageBytes = 4 * limits.LogLineBytes

// Read returns at most a page of the log in dir, from offset on. The caller sets the reply's Ended.
func Read(dir string, offset int64) (*msg.LogsReply, error) {
	numbers, err := fileNumbers(dir)
	if err != nil {
		return nil, err
	}
	reply := &msg.LogsReply{Next: offset}
	// expected is the file that comes next unless rotation has deleted it, in which case the reader is told of a gap.
	expected := offset / fileBytes
	for i, number := range numbers {
		if number < expected {
			continue
		}
		reply.Next = max(offset, number*fileBytes)
		page, more, err := readPage(filePath(dir, number), reply.Next%fileBytes, pageBytes)
		if err != nil {
			return nil, err
		}
		if page != nil && number == expected {
			expected++
		}
		// Leave a last line without a newline for the next read: the page's end cuts it, or it is still being written.
		// A full page with no newline at all is damaged, and is passed on as such.
		if whole := bytes.LastIndexByte(page, '\n') + 1; whole > 0 || !more {
			page = page[:whole]
		}
		reply.Lines = parsePage(page, filePath(dir, number))
		if len(reply.Lines) > 0 {
			reply.Lines[0].AfterGap = expected <= number
		}
		reply.Next += int64(len(page))
		if len(page) > 0 {
			reply.More = more || i < len(numbers)-1
			break
		}
	}
	return reply, nil
}

// Copy writes the finished log in dir as plain text, with a notice wherever older lines have been deleted.
func Copy(to io.Writer, dir string) (err error) {
	out := bufio.NewWriter(to)
	for reply := (&msg.LogsReply{More: true}); reply.More; {
		if reply, err = Read(dir, reply.Next); err != nil {
			return err
		}
		// Flush returns the error of any write.
		for _, line := range reply.Lines {
			if line.AfterGap {
				_, _ = out.WriteString(msg.GapNotice + "\n")
			}
			_, _ = out.WriteString(line.Text)
			if !line.Partial {
				_ = out.WriteByte('\n')
			}
		}
	}
	return out.Flush()
}

// CutCopy splits text that Copy wrote into lines, of which it returns at most count, with the rest of the text.
// Unless the text is the last of its copy, an unfinished line stays in the rest. A copy has neither times nor streams.
func CutCopy(text []byte, isLast bool, count int) (lines []msg.LogLine, rest []byte) {
	for len(lines) < count {
		line, rest, ok := cutLine(text)
		if !ok && isLast && len(text) > 0 {
			return append(lines, msg.LogLine{Text: string(text)}), nil
		}
		if !ok {
			break
		}
		lines = append(lines, msg.LogLine{Text: string(line), Partial: len(line)+len(rest) == len(text)})
		text = rest
	}
	return lines, text
}

// Tail returns the offset at which the last count lines of the log in dir begin. It counts newlines backwards, a page at a time.
func Tail(dir string, count int) (int64, error) {
	numbers, err := fileNumbers(dir)
	if err != nil {
		return 0, err
	}
	for _, number := range slices.Backward(numbers) {
		info, err := os.Stat(filePath(dir, number))
		if errors.Is(err, fs.ErrNotExist) {
			continue // Rotation has just deleted it.
		}
		if err != nil {
			return 0, err
		}
		for position := min(info.Size(), fileBytes); position > 0; {
			size := min(position, pageBytes)
			position -= size
			page, _, err := readPage(filePath(dir, number), position, size)
			if err != nil {
				return 0, err
			}
			for end := bytes.LastIndexByte(page, '\n'); end >= 0; end = bytes.LastIndexByte(page[:end], '\n') {
				if count == 0 {
					return number*fileBytes + position + int64(end) + 1, nil
				}
				count--
			}
		}
	}
	return 0, nil
}

// readPage reads at most size bytes, and says whether more follow. The page is nil if rotation has deleted the file.
func readPage(path string, position, size int64) (page []byte, more bool, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, false, err
	}
	left := max(info.Size()-position, 0)
	page = make([]byte, min(left, size))
	n, err := file.ReadAt(page, position)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	return page[:n], left > size, nil
}

// fileNumbers lists the log's files, oldest first.
func fileNumbers(dir string) ([]int64, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var numbers []int64
	for _, entry := range entries {
		if number, err := strconv.ParseInt(entry.Name(), 10, 64); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, nil
}
