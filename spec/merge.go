package spec

import (
	"reflect"
	"slices"
	"strings"
)

// mergeUnder fills what top leaves unset from base. It copies before it changes anything that top points to. Structs and maps
// merge by key. A list merges only if its field has a `merge` struct tag, which is passed as key and names the field that
// identifies an entry.
func mergeUnder(top, base reflect.Value, key string) {
	if base.IsZero() {
		return
	}
	switch {
	case top.Kind() == reflect.Struct:
		base = inheritable(top, base)
		for i := range top.NumField() {
			mergeUnder(top.Field(i), base.Field(i), top.Type().Field(i).Tag.Get("merge"))
		}
	case top.IsZero():
		top.Set(base)
	case top.Kind() == reflect.Pointer && top.Elem().Kind() == reflect.Struct:
		merged := copyOf(top.Elem())
		mergeUnder(merged, base.Elem(), "")
		top.Set(merged.Addr())
	case top.Kind() == reflect.Map:
		merged := reflect.MakeMap(top.Type())
		for _, layer := range []reflect.Value{base, top} {
			for k, v := range layer.Seq2() {
				merged.SetMapIndex(k, v)
			}
		}
		top.Set(merged)
	case key != "":
		top.Set(mergeLists(top, base, key))
	}
}

func copyOf(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// mergeLists returns the entries that only base has, followed by top's, each merged with base's entry of the same key. In that
// order, a template's environment variables can refer to those of the defaults.
func mergeLists(top, base reflect.Value, key string) reflect.Value {
	id := func(entry reflect.Value) any { return entry.FieldByName(key).Interface() }
	beneath := make(map[any]reflect.Value, top.Len())
	for _, entry := range top.Seq2() {
		beneath[id(entry)] = reflect.Zero(entry.Type())
	}
	merged := reflect.Zero(top.Type())
	for _, entry := range base.Seq2() {
		if _, shared := beneath[id(entry)]; shared {
			beneath[id(entry)] = entry
		} else {
			merged = reflect.Append(merged, entry)
		}
	}
	for _, entry := range top.Seq2() {
		entry = copyOf(entry)
		mergeUnder(entry, beneath[id(entry)], "")
		merged = reflect.Append(merged, entry)
	}
	return merged
}

// OwnEntries returns the merged form of each entry of own, in own's order. own must be the upper list of the merge.
func OwnEntries[T any](merged, own []T) []T { return merged[len(merged)-len(own):] }

// alternatives are, for each type, fields of which only one can count.
var alternatives = map[reflect.Type][]string{
	reflect.TypeFor[Parameter]():        {"Value", "Default", "ValueFrom"},
	reflect.TypeFor[ValueFrom]():        fieldsExcept[ValueFrom]("Default"),
	reflect.TypeFor[Artifact]():         {"From", "FromExpression", "ArtifactLocation"},
	reflect.TypeFor[ArtifactLocation](): fieldsExcept[ArtifactLocation]("ArchiveLogs"),
	reflect.TypeFor[Archive]():          fieldsExcept[Archive](""),
	reflect.TypeFor[S3Encryption]():     {"KMSKeyID", "ServerSideCustomerKeySecret"},
	reflect.TypeFor[Volume]():           fieldsExcept[Volume]("Name"),
	reflect.TypeFor[VolumeMount]():      {"SubPath", "SubPathExpr"},
	reflect.TypeFor[EnvSource]():        fieldsExcept[EnvSource](""),
	reflect.TypeFor[Probe]():            {"Exec", "HTTPGet", "TCPSocket", "GRPC"},
	reflect.TypeFor[HTTP]():             {"Body", "BodyFrom"},
}

func fieldsExcept[T any](exception string) (names []string) {
	for field := range reflect.TypeFor[T]().Fields() {
		if field.Name != exception {
			names = append(names, field.Name)
		}
	}
	return names
}

// inheritable returns a struct of base without the fields that would overrule or contradict those of top.
func inheritable(top, base reflect.Value) reflect.Value {
	base = copyOf(base)
	isSet := func(name string) bool { return !top.FieldByName(name).IsZero() }
	if names := alternatives[top.Type()]; slices.ContainsFunc(names, isSet) {
		for _, name := range names {
			if !isSet(name) {
				base.FieldByName(name).SetZero()
			}
		}
	}
	switch b := base.Addr().Interface().(type) {
	case *RawArtifact, *DAGTask: // these inherit nothing: empty data is valid, and a task is replaced whole
		base.SetZero()
	case *EnvVar: // an empty value is valid, so it inherits none
		b.Value = ""
		keepIf(isSet("ValueFrom"), &b.ValueFrom)
	case *KeyRef: // false looks like unset, and would let a missing entry pass
		b.Optional = false
	case *Projection:
		b.Optional = false
	case *SecretVolume:
		b.Optional = false
	case *VolumeMount: // a mount of another volume at the same path inherits nothing
		name := top.Interface().(VolumeMount).Name
		keepIf(name == "" || name == b.Name, b)
	case *Toleration:
		if t := top.Interface().(Toleration); t.Operator == "Exists" || (t.Value != "" && b.Operator == "Exists") {
			b.Operator, b.Value = "", ""
		}
	case *HTTPArtifact: // credentials must not go to another server
		if !sameServer(top.Interface().(HTTPArtifact).URL, b.URL) {
			b.Headers, b.Auth = nil, nil
		}
	case *GitArtifact:
		if !sameServer(top.Interface().(GitArtifact).Repo, b.Repo) {
			b.UsernameSecret, b.PasswordSecret = nil, nil
		}
		keepIf(!isSet("Branch"), &b.Revision) // a revision would be checked out instead
	case *Template:
		if t := top.Interface().(Template); t.Name != "" { // templateDefaults has no name, and may have several bodies
			keepIf(b.Name == "" || t.Body() == b.Body(), b)
		}
	case *Arguments:
		*b = b.inheritedBy(top.Interface().(Arguments))
	case *WorkflowSpec:
		_, hasExitHook := top.Interface().(WorkflowSpec).Hooks[ExitHook]
		keepIf(!hasExitHook, &b.OnExit)
	}
	return base
}

// inheritedBy returns the part of a that the arguments in top inherit. As in Argo, a parameter with a value of its own inherits
// nothing, not even the enum, and an artifact inherits only the location.
func (a Arguments) inheritedBy(top Arguments) Arguments {
	valued, overridden := map[string]bool{}, map[string]bool{}
	for _, p := range top.Parameters {
		valued[p.Name] = p.Value != nil || p.ValueFrom != nil || p.Default != nil
	}
	for _, artifact := range top.Artifacts {
		overridden[artifact.Name] = true
	}
	a.Parameters = slices.DeleteFunc(slices.Clone(a.Parameters), func(p Parameter) bool { return valued[p.Name] })
	a.Artifacts = slices.Clone(a.Artifacts)
	for i, artifact := range a.Artifacts {
		if overridden[artifact.Name] {
			a.Artifacts[i] = Artifact{Name: artifact.Name, ArtifactLocation: artifact.ArtifactLocation}
		}
	}
	return a
}

// sameServer reports whether two URLs, or git's user@host:path, name the same server. An empty one is inherited, so it matches.
func sameServer(a, b string) bool {
	server := func(address string) string {
		if scheme, rest, isURL := strings.Cut(address, "://"); isURL {
			host, _, _ := strings.Cut(rest, "/")
			return scheme + "://" + host
		}
		host, _, _ := strings.Cut(address, ":")
		return host
	}
	return a == "" || b == "" || strings.EqualFold(server(a), server(b))
}
