package http

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// scrapePatience is how long a scrape waits for a server to check its token. Prometheus gives up after ten seconds.
const scrapePatience = 2 * time.Second

func scrape(c *call) error {
	if err := c.mayScrape(); err != nil {
		return err
	}
	c.Allow(limits.ReplyTimeout)
	c.config.Metrics.ServeHTTP(c.Writer, c.Request)
	return nil
}

// mayScrape lets a client that is cut off from the servers say so to its own user and root, if neither side uses tokens.
// They can look at its process anyway, and its metrics name nothing in the cluster.
func (c *call) mayScrape() error {
	ctx, cancel := context.WithTimeout(c.Context(), scrapePatience)
	defer cancel()
	check := *c.Exchange
	check.Request = c.Request.WithContext(ctx)
	err := (&call{Exchange: &check}).needs(structs.RightMetrics)
	if err == nil || c.config.Metrics.HasServer() || ctx.Err() == nil && msg.CodeOf(err) != msg.CodeUnavailable {
		return err
	}
	if c.config.NeedsToken || c.config.userOf(c.Request).Token != "" || c.config.Owner.check(c.Request) != nil {
		return msg.Errorf(msg.CodeUnavailable, "no server answers, so no token can be checked")
	}
	return nil
}

// record counts an answered request under labels that its sender cannot make up.
func (c *Config) record(x *wire.Exchange) {
	method, route := "other", "other"
	switch x.Request.Method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodDelete:
		method = x.Request.Method
	}
	if pattern := x.Request.Pattern; pattern != "" && pattern != "/" {
		_, path, _ := strings.Cut(pattern, "/")
		route = "/" + path
	}
	c.Metrics.Answered(method, route, cmp.Or(x.Status, http.StatusOK))
}
