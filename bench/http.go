package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/weirflow/weir/bench/lab"
)

// httpClient is a plain HTTP client of one server. Where Weir and a peer are compared over HTTP, both are called through it.
type httpClient struct {
	ctx     context.Context
	address string
	client  *http.Client
}

func newHTTPClient(l *lab.Lab, address string) httpClient {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * watchers, DisableCompression: true}}
	l.Cleanup(client.CloseIdleConnections)
	return httpClient{l.Ctx, address, client}
}

// try makes a request, and returns the reply's body and header. Any status but 200 is an error.
func (w httpClient) try(method, path, body string) ([]byte, http.Header, error) {
	request, err := http.NewRequestWithContext(w.ctx, method, "http://"+w.address+path, strings.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	response, err := w.client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return reply, response.Header, err
}

// do is try, but ends the workload on an error.
func (w httpClient) do(method, path, body string) ([]byte, http.Header) {
	reply, header, err := w.try(method, path, body)
	lab.Check(err)
	return reply, header
}

func (w httpClient) answers(path string) bool {
	_, _, err := w.try(http.MethodGet, path, "")
	return err == nil
}
