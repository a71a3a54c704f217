package api

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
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
	return sendUpload[*RestoreResult](ctx, c, request{method: http.MethodPut, path: backupPath, upload: newUpload(r, "application/gzip")}, options)
}

// Restore is RestoreFrom for a backup in memory.
func (c *Client) Restore(ctx context.Context, backup []byte, options WriteOptions) (*RestoreResult, error) {
	return c.RestoreFrom(ctx, bytes.NewReader(backup), options)
}
