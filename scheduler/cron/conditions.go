package cron

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec/lang"
)

// prelude goes before each of a CronWorkflow's expressions. A scope holds only strings, so it converts those of variables
// to the numbers, maps and time that users expect of cronworkflow. An evaluation's error quotes it, so users are shown only the cause.
const prelude = `let cronworkflow = {
	name: cronworkflow.name, namespace: cronworkflow.namespace,
	labels: fromJSON(cronworkflow.labels) ?? {}, annotations: fromJSON(cronworkflow.annotations) ?? {},
	succeeded: int(cronworkflow.succeeded), failed: int(cronworkflow.failed),
	lastScheduledTime: cronworkflow.last == "" ? nil : date(cronworkflow.last)}; `

func (c *cronWorkflow) variables() lang.Vars {
	last := ""
	if c.Last != 0 {
		last = c.Last.Std().Format(time.RFC3339)
	}
	return lang.Vars{
		"cronworkflow.name": c.Name, "cronworkflow.namespace": c.Namespace,
		"cronworkflow.labels": lang.Marshal(c.object.Labels), "cronworkflow.annotations": lang.Marshal(c.object.Annotations),
		"cronworkflow.succeeded": fmt.Sprint(c.Succeeded), "cronworkflow.failed": fmt.Sprint(c.Failed), "cronworkflow.last": last,
	}
}

// whenHolds evaluates the CronWorkflow's `when`. Both kinds of tag hold an expression here.
func (c *cronWorkflow) whenHolds() (bool, error) {
	var text strings.Builder
	for piece, isTag := range lang.Pieces(c.spec.When) {
		if isTag {
			expression := strings.TrimPrefix(piece[len("{{"):len(piece)-len("}}")], "=")
			value, err := c.Lang.Value(prelude+expression, c.variables())
			if err != nil {
				return false, fmt.Errorf("in %s: %w", piece, errors.Unwrap(err))
			}
			piece = value
		}
		text.WriteString(piece)
	}
	return lang.When(text.String())
}

// checkStop stops the CronWorkflow if its stopStrategy holds.
func (c *cronWorkflow) checkStop() {
	if c.spec.StopStrategy == nil || c.Stopped {
		return
	}
	expression := c.spec.StopStrategy.Expression
	if stop, err := c.Lang.Condition(prelude+expression, c.variables()); err != nil {
		c.Problem = planning.Clip(fmt.Sprintf("stopStrategy: failed to evaluate `%.200s`: %v", expression, errors.Unwrap(err)))
	} else if stop {
		c.Stopped, c.Next = true, 0
	}
}
