package agent

import "github.com/weirflow/weir/agent/metrics"

func (a *Agent) newMetrics() *metrics.Registry {
	c := metrics.Config{Version: a.config.Version, Health: a.health, Logger: a.config.Logger.Named("metrics")}
	if a.keys != nil {
		c.Expires = a.keys.Expires()
	}
	if a.server != nil {
		c.Server = a.server.Metrics()
	}
	if a.client != nil {
		c.Node = a.client
	}
	return metrics.New(c)
}
