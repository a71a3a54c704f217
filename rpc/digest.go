package rpc

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// digestOf returns the hash by which the leader tells a repeat of a write from another request under the same ID.
// Digests are stored, and a repeat may reach a leader of another release, so a request's digest must never change.
// That is why unset fields are left out: a later release may add some.
func digestOf(method string, request any) string {
	if verb, ok := legacyVerbs[method]; ok {
		return legacyDigest(verb, request)
	}
	value, set := reflect.ValueOf(request).Elem(), map[string]any{}
	for _, field := range reflect.VisibleFields(value.Type()) {
		if v := value.FieldByIndex(field.Index); field.IsExported() && !field.Anonymous && !v.IsZero() {
			set[field.Name] = v.Interface()
		}
	}
	fields, _ := json.Marshal(set) // Requests are plain data, which always encodes.
	return hash([]byte(method), fields)
}

// legacyVerbs lists the methods whose digests are already stored in a layout of their own, with the word that each begins with.
// A new method needs no entry.
var legacyVerbs = map[string]string{
	"Workflow.Submit": "submit", "Workflow.SubmitJob": "submit job", "Workflow.Delete": "delete workflow",
	"Workflow.Stop": "Stop", "Workflow.Terminate": "Terminate", "Workflow.Retry": "retry", "Workflow.Resubmit": "resubmit",
	"Workflow.Suspend": "suspend", "Workflow.Resume": "resume", "Workflow.Unsuspend": "unsuspend", "Workflow.Set": "set",
	"Object.Apply": "apply", "Object.Delete": "delete", "ConfigMap.Delete": "delete configmap", "Secret.Delete": "delete secret",
	"Cron.Suspend": "suspend cron", "Lock.Set": "set lock", "Lock.Delete": "delete lock", "Node.Drain": "drain", "Node.Purge": "purge",
	"Scheduler.Pause": "pause", "System.Collect": "collect",
	"Token.Bootstrap": "token", "Token.Create": "token", "Token.Revoke": "revoke token",
}

// legacyDigest hashes the request of a method in legacyVerbs. A field that is added to one of these requests must be hashed too, but only when it is set.
func legacyDigest(verb string, request any) string {
	// named hashes a request about a named object, with the verb and its formatted options first.
	named := func(r msg.ObjectRequest, format string, options ...any) string {
		return hash(fmt.Appendf([]byte(verb), format, options...), []byte(r.Namespace), []byte(r.Name), strconv.AppendBool(nil, r.Archived))
	}
	const tokenLayout = " {{{} %s %s %v 0 0} %v %t %t}"
	switch r := request.(type) {
	case *msg.ObjectRequest:
		return named(*r, "")
	case *msg.SetRequest:
		return named(r.ObjectRequest, " {%q %q %q %q}", r.Selector, r.Phase, r.Message, r.Outputs)
	case *msg.RetryRequest:
		return named(r.ObjectRequest, " %t %q %q", r.RestartSuccessful, r.Selector, r.Parameters)
	case *msg.ResubmitRequest:
		return named(r.ObjectRequest, " %t %q", r.Memoized, r.Parameters)
	case *msg.KindRequest:
		return named(r.ObjectRequest, " %s", r.Kind)
	case *msg.SuspendCronRequest:
		return named(r.ObjectRequest, " %t", r.Suspend)
	case *msg.LimitRequest:
		return named(r.ObjectRequest, " %d %d", r.Limit, r.Expect)
	case *msg.DrainRequest:
		if r.Deadline != nil {
			return named(r.ObjectRequest, " %t%s", r.Undo, *r.Deadline)
		}
		return named(r.ObjectRequest, " %t", r.Undo)
	case *msg.FileRequest:
		if verb == "submit" && r.Apply {
			verb = "submit and apply"
		}
		return hash([]byte(verb), []byte(r.Namespace), []byte(r.FailFastStrategy), r.Data)
	case *msg.ApplyRequest:
		if r.Replaces != nil {
			verb = fmt.Sprint("replace ", *r.Replaces)
		}
		return hash([]byte(verb), []byte(r.Namespace), strconv.AppendBool(nil, r.CreateOnly), r.Data)
	case *msg.PauseRequest:
		return hash(fmt.Appendf([]byte(verb), " %t", r.Paused))
	case *msg.TokenRequest:
		return hash(fmt.Appendf([]byte(verb), tokenLayout, structs.HashSecret(r.Secret), r.Name, r.Rights, r.TTL, false, false))
	case *msg.BootstrapRequest:
		return hash(fmt.Appendf([]byte(verb), tokenLayout, structs.HashSecret(r.Secret), bootstrapName, everyRight, "0s", true, r.Proof != ""))
	}
	return hash([]byte(verb))
}

const digestBytes = 16

func hash(parts ...[]byte) string {
	sum := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(sum, "%d:", len(part))
		sum.Write(part)
	}
	return hex.EncodeToString(sum.Sum(nil)[:digestBytes])
}
