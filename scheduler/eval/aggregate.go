package eval

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// This file has the variables that gather from many steps: the outputs of a loop's items, and workflow.failures.

// aggregateKey includes the time of the step's end, so that the outputs of a step that is rerun are collected again.
type aggregateKey struct {
	step  structs.Seq
	end   structs.Time
	field string
}

func (c *Context) cachedAggregate(s *structs.Step, field string, gather func() (string, error)) (string, error) {
	return c.aggregates.get(aggregateKey{s.Seq, s.FinishedAt, field}, func() (string, int, error) {
		text, err := gather()
		return text, len(text), err
	})
}

// aggregate gathers an output from a loop's succeeded items, in order, as a JSON list. field is "result", "parameters" or "parameters.NAME".
func (c *Context) aggregate(loop *structs.Step, field string) (string, error) {
	name, isOne := strings.CutPrefix(field, "parameters.")
	return c.cachedAggregate(loop, field, func() (string, error) {
		var items []*structs.Step
		size := 0
		for item := range c.Draft.Block(c.Header.ID, loop.First, loop.Width) {
			c.charge(rowBytes)
			if item.Phase != structs.PhaseSucceeded {
				continue
			}
			items = append(items, item)
			if field == "result" && item.Result != nil {
				size += len(c.text(*item.Result))
			}
			for _, p := range item.Outputs {
				if field == "parameters" || (isOne && p.Name == name) {
					text, err := c.outputValue(item, &p)
					if err != nil {
						return "", err
					}
					size += len(text)
				}
			}
			if err := limits.TaskBytes.Check("what the loop's items gave", size); err != nil {
				return "", err
			}
		}
		switch {
		case isOne:
			return c.allValuesOf(items, name), nil
		case field == "result":
			return c.allResults(items)
		default:
			return c.allParameters(items), nil
		}
	})
}

func (c *Context) allResults(items []*structs.Step) (string, error) {
	results := []json.RawMessage{}
	for _, item := range items {
		if item.Result == nil {
			continue
		}
		text, err := c.result(item)
		if err != nil {
			return "", err
		}
		result := json.RawMessage(text)
		if !json.Valid(result) {
			return "", fmt.Errorf("the results of a loop are gathered as JSON, but %s printed %.60q", c.Header.DisplayName(item), result)
		}
		results = append(results, canonical(result))
	}
	return lang.Marshal(results), nil
}

func (c *Context) allParameters(items []*structs.Step) string {
	objects := make([]map[string]string, len(items))
	for i, item := range items {
		objects[i] = map[string]string{}
		for _, p := range item.Outputs {
			objects[i][p.Name] = c.text(p.Value)
		}
	}
	return lang.Marshal(objects)
}

// allValuesOf lists the values of one output parameter. They are strings, unless every one is a JSON object or list.
func (c *Context) allValuesOf(items []*structs.Step, name string) string {
	texts := []string{}
	for _, item := range items {
		if p := structs.FindParameter(item.Outputs, name); p != nil {
			texts = append(texts, c.text(p.Value))
		}
	}
	parsed := make([]json.RawMessage, len(texts))
	for i, text := range texts {
		raw := json.RawMessage(strings.TrimSpace(text))
		if !json.Valid(raw) || (raw[0] != '{' && raw[0] != '[') {
			return lang.Marshal(texts)
		}
		parsed[i] = canonical(raw)
	}
	return lang.Marshal(parsed)
}

// failures lists the failed steps as JSON that is quoted a second time, which scripts written for Argo expect.
// It leaves out the exit handler, so it stays the same while that runs.
func (c *Context) failures() (string, error) {
	// The list can be cached once the exit handler exists, which is the entrypoint's last hook.
	if entry := c.step(structs.EntrySeq); entry != nil && entry.Hooks > 0 {
		if last := c.step(entry.FirstHook + structs.Seq(entry.Hooks-1)); last != nil && isExitHandler(last) {
			return c.cachedAggregate(entry, "failures", c.listFailures)
		}
	}
	return c.listFailures()
}

func isExitHandler(s *structs.Step) bool { return s.Path == ".onExit" && s.Role != structs.RoleChild }

func (c *Context) listFailures() (string, error) {
	type failure struct {
		DisplayName  string        `json:"displayName"`
		Message      string        `json:"message"`
		TemplateName string        `json:"templateName"`
		Phase        structs.Phase `json:"phase"`
		PodName      string        `json:"podName"`
		FinishedAt   string        `json:"finishedAt"`
	}
	var list []json.RawMessage
	size := len(`"[]"`) - len(",") // the length of the result so far, in which each entry brings a comma
	inHandler := map[structs.Seq]bool{}
	for s := range c.Draft.Steps(c.Header.ID, structs.EntrySeq) {
		c.charge(rowBytes)
		if inHandler[s.Parent] || isExitHandler(s) {
			inHandler[s.Seq] = true
		} else if s.Phase.Bad() && !s.Hidden {
			entry := lang.Marshal(failure{
				DisplayName: c.Header.DisplayName(s), Message: s.Message, TemplateName: program.TemplateName(s.Template),
				Phase: s.Phase, PodName: c.podName(s), FinishedAt: s.FinishedAt.Std().Format(time.RFC3339),
			})
			size += len(strconv.Quote(entry)) - len(`""`) + len(",")
			if err := limits.ParameterBytes.Check("the list of failures", size); err != nil {
				return "", fmt.Errorf("%w; `weir get` and the API have them all", err)
			}
			list = append(list, json.RawMessage(entry))
		}
	}
	return strconv.Quote(lang.Marshal(list)), nil
}
