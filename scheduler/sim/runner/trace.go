package runner

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (t *trial) log(format string, args ...any) {
	if t.trace != nil {
		fmt.Fprintf(t.trace, format+"\n", args...)
	}
}

// note counts and logs something that is no write.
func (t *trial) note(what string) {
	t.tally[what]++
	t.log("%s", what)
}

func eventName(event msg.Event) string {
	return strings.TrimSuffix(reflect.TypeOf(event).Name(), "Event")
}

// logPass shows the writes of a pass, and each row of its plan.
func (t *trial) logPass(writes []msg.Write, outcomes []msg.Outcome, plan *structs.Plan) {
	if t.trace == nil {
		return
	}
	t.log("\npass at %s, to index %d", t.world.Now.Sub(t.began), t.world.View().Cluster().Index)
	for i, write := range writes {
		t.log("  > %s %s%s", eventName(write.Event), describeEvent(write.Event), strings.TrimRight(" "+write.RequestID, " "))
		if err := outcomes[i].Err; err != nil {
			t.log("    refused: %v", err)
		}
	}
	if plan == nil {
		return
	}
	for _, row := range plan.Puts {
		if row.Table() != structs.TableCluster {
			t.log("  + %s %s", row.Table(), describe(reflect.ValueOf(row)))
		}
	}
	for _, key := range plan.Deletes {
		t.log("  - %s %q", key.Table, key.Key)
	}
}

// describeEvent shows a submission or a stored object as a file that `weir lint` reads.
func describeEvent(event msg.Event) string {
	if e, ok := event.(msg.ApplyEvent); ok && len(e.Objects) > 0 {
		object := e.Objects[0]
		return fmt.Sprintf(`{"kind":%q,"metadata":{"namespace":%q,"name":%q},"spec":%s}`, object.Kind, object.Namespace, object.Name, object.JSON)
	}
	e, ok := event.(msg.SubmitEvent)
	if !ok {
		return describe(reflect.ValueOf(event))
	}
	metadata, _ := json.Marshal(e.Metadata) // it holds only strings
	return fmt.Sprintf(`replace=%t memoized=%t {"metadata":%s,"spec":%s}`, e.Replace, e.Copy != nil, metadata, e.JSON)
}

// describe prints a value without its zero fields, and without any address, which would differ between runs.
func describe(v reflect.Value) string {
	var parts []string
	switch v.Kind() {
	case reflect.Pointer:
		return describe(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); v.Field(i).IsZero() {
				continue
			} else if field.Anonymous {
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
