package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
)

// sendUpload makes a write that has an upload. If that cannot be read, the error says so.
func sendUpload[T any](ctx context.Context, c *Client, r request, options WriteOptions) (T, error) {
	r.long = true
	result, err := writeRequest[T](ctx, c, r, options)
	if failure := r.upload.failure.Load(); err != nil && failure != nil {
		err = *failure
	}
	return result, err
}

// upload is a request's body that is read while it is sent.
type upload struct {
	media string
	// Each try reads a section of its own if there is one, and else they share stream.
	section *io.SectionReader
	stream  io.Reader
	// owner is the try that has begun to read stream. Only that one may, since net/http may still read after a try has ended.
	owner atomic.Pointer[uploadTry]
	// failure is the error of reading, if there was one.
	failure atomic.Pointer[error]
}

func newUpload(r io.Reader, media string) *upload {
	if file, ok := r.(interface {
		io.Seeker
		io.ReaderAt
	}); ok {
		// A pipe has these methods too, but they fail.
		start, startErr := file.Seek(0, io.SeekCurrent)
		end, endErr := file.Seek(0, io.SeekEnd)
		if startErr == nil && endErr == nil {
			return &upload{media: media, section: io.NewSectionReader(file, start, end-start)}
		}
	}
	return &upload{media: media, stream: r}
}

// attach makes the upload the body of one try. It is sent only once the agent asks for it, so a refusal leaves a stream unread.
func (u *upload) attach(req *http.Request) {
	try := &uploadTry{upload: u, from: u.stream}
	req.Body, req.GetBody, req.ContentLength = io.NopCloser(try), nil, -1
	if u.section != nil {
		try.from, req.ContentLength = io.NewSectionReader(u.section, 0, u.section.Size()), u.section.Size()
	}
	req.Header = req.Header.Clone()
	req.Header.Set("Content-Type", u.media)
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
			return 0, errors.New("another try has read a part of the upload")
		}
	}
	n, err := t.from.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		t.failure.Store(&err)
	}
	return n, err
}
