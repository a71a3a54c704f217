package api

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
)

const backupPath = "/v1/operator/snapshot"

// BackupTo writes the whole state at one index to w, and returns how many bytes that took. The backup holds the values of Secrets,
// and is encrypted if the servers use TLS. Its checksum is verified on the way. After an error, what was written is not a backup.
func (c *Client) BackupTo(ctx context.Context, w io.Writer, q Query) (int64, Meta, error) {
	response, err := c.open(ctx, request{method: http.MethodGet, path: backupPath, query: q.values(), long: true})
	if err != nil {
		return 0, Meta{}, err
	}
	defer response.Body.Close()
	size, err := copyBackup(w, response.Body)
	return size, readMeta(response.Header), err
}

// Backup is BackupTo for a state that fits in memory. It starts again if the download breaks off.
func (c *Client) Backup(ctx context.Context, q Query) ([]byte, Meta, error) {
	var backup bytes.Buffer
	consume := func(response *http.Response) error {
		backup.Reset()
		_, err := copyBackup(&backup, response.Body)
		return err
	}
	header, err := c.send(ctx, request{method: http.MethodGet, path: backupPath, query: q.values(), consume: consume, long: true})
	if err != nil {
		return nil, readMeta(header), err
	}
	return backup.Bytes(), readMeta(header), nil
}

// copyBackup unpacks what it copies, since a proxy may turn a broken connection into an orderly end. Only gzip's checksum shows that.
func copyBackup(to io.Writer, from io.Reader) (int64, error) {
	out := &countingWriter{to: to}
	unpacked, err := gzip.NewReader(io.TeeReader(from, out))
	if err == nil {
		_, err = io.Copy(io.Discard, unpacked)
	}
	switch {
	case out.err != nil:
		return out.bytes, out.err
	case err != nil:
		return out.bytes, fmt.Errorf("the download was cut off or damaged after %d bytes: %w", out.bytes, err)
	}
	return out.bytes, nil
}

type countingWriter struct {
	to    io.Writer
	bytes int64
	err   error
}

func (w *countingWriter) Write(p []byte) (n int, _ error) {
	if w.err == nil {
		n, w.err = w.to.Write(p)
		w.bytes += int64(n)
	}
	return n, w.err
}

// RestoreResult gives the index at which the state goes on after a restore.
type RestoreResult struct {
	Index uint64 `json:"index"`
}

// RestoreFrom replaces the whole state by that of the backup in r, and pauses scheduling. A cluster that is in use keeps its own tokens.
// New servers get the backup's, if it has any. An upload that breaks off starts again only if r can seek and read at an offset, as a file can.
func (c *Client) RestoreFrom(ctx context.Context, r io.Reader, options WriteOptions) (*RestoreResult, error) {
	u := newUpload(r)
	result, err := writeRequest[*RestoreResult](ctx, c, request{method: http.MethodPut, path: backupPath, upload: u, long: true}, options)
	if failure := u.failure.Load(); err != nil && failure != nil {
		return nil, *failure
	}
	return result, err
}

// Restore is RestoreFrom for a backup in memory.
func (c *Client) Restore(ctx context.Context, backup []byte, options WriteOptions) (*RestoreResult, error) {
	return c.RestoreFrom(ctx, bytes.NewReader(backup), options)
}

// upload is a request's body that is read while it is sent.
type upload struct {
	// Each try reads a section of its own if there is one, and else they share stream.
	section *io.SectionReader
	stream  io.Reader
	// owner is the try that has begun to read stream. Only that one may, since net/http may still read after a try has ended.
	owner atomic.Pointer[uploadTry]
	// failure is the error of reading, if there was one.
	failure atomic.Pointer[error]
}

func newUpload(r io.Reader) *upload {
	if file, ok := r.(interface {
		io.Seeker
		io.ReaderAt
	}); ok {
		// A pipe has these methods too, but they fail.
		start, startErr := file.Seek(0, io.SeekCurrent)
		end, endErr := file.Seek(0, io.SeekEnd)
		if startErr == nil && endErr == nil {
			return &upload{section: io.NewSectionReader(file, start, end-start)}
		}
	}
	return &upload{stream: r}
}

// attach makes the upload the body of one try. It is sent only once the agent asks for it, so a refusal leaves a stream unread.
func (u *upload) attach(req *http.Request) {
	try := &uploadTry{upload: u, from: u.stream}
	req.Body, req.GetBody, req.ContentLength = io.NopCloser(try), nil, -1
	if u.section != nil {
		try.from, req.ContentLength = io.NewSectionReader(u.section, 0, u.section.Size()), u.section.Size()
	}
	req.Header = req.Header.Clone()
	req.Header.Set("Content-Type", "application/gzip")
	req.Header.Set("Expect", "100-continue")
}

// spent reports whether the upload cannot be sent again. u may be nil.
func (u *upload) spent() bool { return u != nil && (u.owner.Load() != nil || u.failure.Load() != nil) }

type uploadTry struct {
	*upload
	from io.Reader
}

func (t *uploadTry) Read(p []byte) (int, error) {
	if t.section == nil {
		t.owner.CompareAndSwap(nil, t)
		if t.owner.Load() != t {
			return 0, errors.New("another try has read a part of the backup")
		}
	}
	n, err := t.from.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		t.failure.Store(&err)
	}
	return n, err
}
