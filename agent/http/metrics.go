package http

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/weirflow/weir/structs"
)

// scrapePatience is how long a scrape waits for a server to check its token. Prometheus gives up after ten seconds.
const scrapePatience = 2 * time.Second

func scrape(c *call) error {
	if err := c.mayScrape(); err != nil {
		return err
	}
	_ = http.NewResponseController(c.writer).SetWriteDeadline(time.Now().Add(writeTimeout)) // It fails only if the caller has gone.
	c.Metrics.ServeHTTP(c.writer, c.request)
	return nil
}

// mayScrape lets a client that is cut off from the servers say so, if neither it nor the caller uses tokens.
// Such a client is on loopback or -insecure, and its metrics name nothing in the cluster.
func (c *call) mayScrape() error {
	ctx, cancel := context.WithTimeout(c.context(), scrapePatience)
	defer cancel()
	check := *c
	check.request = c.request.WithContext(ctx)
	err := check.needs(structs.RightRead)
	if err == nil || c.Metrics.HasServer() || ctx.Err() == nil && structs.CodeOf(err) != structs.CodeUnavailable {
		return err
	}
	if c.NeedsToken || c.userOf(c.request).Token != "" {
		return structs.Errorf(structs.CodeUnavailable, "no server answers, so no token can be checked")
	}
	return nil
}

// record counts an answered request under labels that its sender cannot make up.
func (c *call) record() {
	method, route := "other", "other"
	switch c.request.Method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodDelete:
		method = c.request.Method
	}
	if pattern := c.request.Pattern; pattern != "" && pattern != "/" {
		route = pattern
	}
	c.Metrics.Answered(method, route, cmp.Or(c.status, http.StatusOK))
}
