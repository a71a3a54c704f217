package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/weirflow/weir/bench/lab"
)

// web is a plain HTTP client of one server. Where Weir and a peer are compared over HTTP, both get this one.
type web struct {
	ctx     context.Context
	address string
	client  *http.Client
}

func newWeb(l *lab.Lab, address string) web {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * watchers, DisableCompression: true}}
	l.Cleanup(client.CloseIdleConnections)
	return web{l.Ctx, address, client}
}

func (w web) try(method, path, body string) ([]byte, http.Header, error) {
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

// do ends the workload unless the request succeeds.
func (w web) do(method, path, body string) ([]byte, http.Header) {
	reply, header, err := w.try(method, path, body)
	lab.Check(err)
	return reply, header
}

func (w web) answers(path string) bool {
	_, _, err := w.try(http.MethodGet, path, "")
	return err == nil
}
