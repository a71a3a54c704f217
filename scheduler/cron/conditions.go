package cron

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/weirflow/weir/spec/lang"
)

// variables begins an expression by declaring cronworkflow. A scope could give it only strings, and these are numbers and a time.
func (c *cronWorkflow) variables() string {
	literal := func(entries map[string]string) []byte {
		if entries == nil {
			entries = map[string]string{}
		}
		text, _ := json.Marshal(entries) // Strings always encode.
		return text
	}
	last := "nil"
	if c.Last != 0 {
		last = fmt.Sprintf("date(%q)", c.Last.Std().Format(time.RFC3339))
	}
	return fmt.Sprintf("let cronworkflow = {name: %q, namespace: %q, labels: %s, annotations: %s, succeeded: %d, failed: %d, lastScheduledTime: %s}; ",
		c.Name, c.Namespace, literal(c.object.Labels), literal(c.object.Annotations), c.Succeeded, c.Failed, last)
}

var cronTag = regexp.MustCompile(`(?s)\{\{=?(.*?)\}\}`)

func (c *cronWorkflow) whenHolds() (bool, error) {
	var failure error
	text := cronTag.ReplaceAllStringFunc(c.spec.When, func(tag string) string {
		value, err := c.Lang.Value(c.variables()+strings.TrimSpace(cronTag.FindStringSubmatch(tag)[1]), nil)
		if failure == nil && err != nil {
			failure = fmt.Errorf("in %s: %w", tag, cmp.Or(errors.Unwrap(err), err))
		}
		return value
	})
	if failure != nil {
		return false, failure
	}
	return lang.When(text)
}
