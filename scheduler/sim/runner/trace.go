package runner

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/weirflow/weir/scheduler/sim/oracle"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (s *simulation) log(format string, args ...any) {
	if s.trace != nil {
		fmt.Fprintf(s.trace, format+"\n", args...)
	}
}

// note counts and logs an occurrence that is not a write.
func (s *simulation) note(what string) {
	s.coverage[what]++
	s.log("%s", what)
}

func eventName(event msg.Event) string {
	return strings.TrimSuffix(reflect.TypeOf(event).Name(), "Event")
}

// logPass logs the writes of a pass, and each row of its plan.
func (s *simulation) logPass(pass oracle.Pass) {
	if s.trace == nil {
		return
	}
	s.log("\npass at %s, to index %d", s.world.Now.Sub(s.startedAt), s.world.View().Cluster().Index)
	for i, write := range pass.Writes {
		s.log("  > %s %s%s", eventName(write.Event), describeEvent(write.Event), strings.TrimRight(" "+write.RequestID, " "))
		if err := pass.Outcomes[i].Err; err != nil {
			s.log("    refused: %v", err)
		}
	}
	if pass.Plan == nil {
		return
	}
	for _, row := range pass.Plan.Puts {
		if row.Table() != structs.TableCluster {
			s.log("  + %s %s", row.Table(), describe(reflect.ValueOf(row)))
		}
	}
	for _, key := range pass.Plan.Deletes {
		s.log("  - %s %q", key.Table, key.Key)
	}
}

// describeEvent formats an event. A submission or a stored object comes out as a file that `weir lint` can read.
func describeEvent(event msg.Event) string {
	if e, ok := event.(msg.ApplyEvent); ok && len(e.Objects) > 0 {
		object := e.Objects[0]
		return fmt.Sprintf(`{"kind":%q,"metadata":{"namespace":%q,"name":%q},"spec":%s}`, object.Kind, object.Namespace, object.Name, object.JSON)
	}
	e, ok := event.(msg.SubmitEvent)
	if !ok {
		return describe(reflect.ValueOf(event))
	}
	metadata, _ := json.Marshal(e.Metadata) // It holds only strings, so this cannot fail.
	return fmt.Sprintf(`replace=%t memoized=%t {"metadata":%s,"spec":%s}`, e.Replace, e.Copy != nil, metadata, e.JSON)
}

// describe formats a value without its zero fields, and without pointers' addresses, which would differ between runs.
func describe(v reflect.Value) string {
	var parts []string
	switch v.Kind() {
	case reflect.Pointer:
		return describe(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).IsZero() {
				continue
			}
			if field := v.Type().Field(i); field.Anonymous {
				parts = append(parts, strings.Trim(describe(v.Field(i)), "{}"))
			} else {
				parts = append(parts, field.Name+":"+describe(v.Field(i)))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 && v.Len() > 16 {
			return fmt.Sprintf("(%d bytes)", v.Len())
		}
		for _, item := range v.Seq2() {
			parts = append(parts, describe(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.String:
		return fmt.Sprintf("%.120q", v)
	default:
		return fmt.Sprint(v)
	}
}
