package spec

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOver(t *testing.T) {
	artifact := func(fields string) string { return `{"arguments": {"artifacts": [{"name": "a", ` + fields + `}]}}` }
	parameter := func(fields string) string { return `{"arguments": {"parameters": [{"name": "p", ` + fields + `}]}}` }
	defaults := func(fields string) string { return `{"templateDefaults": {` + fields + `}}` }
	container := func(fields string) string { return defaults(`"container": {` + fields + `}`) }
	const login = `"auth": {"basicAuth": {"passwordSecret": {"name": "s", "key": "k"}}}`
	// An empty want is the upper spec as it is.
	for name, c := range map[string]struct{ top, base, want string }{
		"a key keeps the bucket, and nothing beside the location": {
			artifact(`"s3": {"key": "new"}`),
			artifact(`"subPath": "x", "s3": {"key": "old", "bucket": "b", "accessKeySecret": {"name": "s", "key": "k"}}`),
			artifact(`"s3": {"key": "new", "bucket": "b", "accessKeySecret": {"name": "s", "key": "k"}}`),
		},
		"another kind of location": {artifact(`"raw": {"data": "x"}`), artifact(`"s3": {"key": "k", "bucket": "b"}`), ""},
		"from for a location":      {artifact(`"from": "{{x}}"`), artifact(`"s3": {"key": "k", "bucket": "b"}`), ""},
		"empty data":               {artifact(`"raw": {}`), artifact(`"raw": {"data": "x"}`), ""},
		"a revision keeps the repository": {
			artifact(`"git": {"revision": "v2"}`), artifact(`"git": {"repo": "git@h:r", "revision": "v1"}`), artifact(`"git": {"repo": "git@h:r", "revision": "v2"}`),
		},
		"a branch is not overruled by a revision": {
			artifact(`"git": {"branch": "dev"}`), artifact(`"git": {"repo": "git@h:r", "revision": "v1"}`), artifact(`"git": {"repo": "git@h:r", "branch": "dev"}`),
		},
		"a login stays with its server": {
			artifact(`"http": {"url": "https://h/new"}`), artifact(`"http": {"url": "https://h/old", ` + login + `}`), artifact(`"http": {"url": "https://h/new", ` + login + `}`),
		},
		"a login goes to no other server": {artifact(`"http": {"url": "https://h2/new"}`), artifact(`"http": {"url": "https://h/old", ` + login + `}`), ""},
		"nor does git's": {
			artifact(`"git": {"repo": "https://h2/r"}`), artifact(`"git": {"repo": "https://h/r", "passwordSecret": {"name": "s", "key": "k"}}`), "",
		},
		"an argument with a value": {parameter(`"value": ""`), parameter(`"valueFrom": {"supplied": {}}, "enum": ["x"]`), ""},
		"an argument without one":  {parameter(`"description": "d"`), parameter(`"value": "x"`), parameter(`"description": "d", "value": "x"`)},
		"an input's default": {
			defaults(`"inputs": {"parameters": [{"name": "p", "default": "own"}]}`), defaults(`"inputs": {"parameters": [{"name": "p", "value": "x"}]}`), "",
		},
		"an output's fields": {
			defaults(`"outputs": {"artifacts": [{"name": "a", "archive": {"zip": {}}, "s3": {"key": "new"}}]}`),
			defaults(`"outputs": {"artifacts": [{"name": "a", "path": "/a", "archive": {"none": {}}, "s3": {"bucket": "b"}}]}`),
			defaults(`"outputs": {"artifacts": [{"name": "a", "path": "/a", "archive": {"zip": {}}, "s3": {"bucket": "b", "key": "new"}}]}`),
		},
		"an archiveLocation": {defaults(`"archiveLocation": {"s3": {"key": "k"}}`), defaults(`"archiveLocation": {"http": {"url": "http://h"}}`), ""},
		"volumes": {
			`{"volumes": [{"name": "a", "emptyDir": {}}, {"name": "b", "secret": {"secretName": "new"}}]}`,
			`{"volumes": [{"name": "a", "hostPath": {"path": "/"}}, {"name": "b", "secret": {"secretName": "old", "defaultMode": 256, "optional": true}}]}`,
			`{"volumes": [{"name": "a", "emptyDir": {}}, {"name": "b", "secret": {"secretName": "new", "defaultMode": 256}}]}`,
		},
		"mounts": {
			container(`"volumeMounts": [{"name": "a", "mountPath": "/a"}, {"name": "new", "mountPath": "/b"}]`),
			container(`"volumeMounts": [{"name": "a", "mountPath": "/a", "readOnly": true}, {"name": "old", "mountPath": "/b", "subPath": "x"}]`),
			container(`"volumeMounts": [{"name": "a", "mountPath": "/a", "readOnly": true}, {"name": "new", "mountPath": "/b"}]`),
		},
		"variables": {
			container(`"env": [{"name": "A"}, {"name": "B", "value": "x"}]`),
			container(`"env": [{"name": "A", "value": "1"}, {"name": "B", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]`), "",
		},
		"ports": {
			container(`"ports": [{"containerPort": 2}]`), container(`"ports": [{"containerPort": 1}, {"containerPort": 2, "name": "web"}]`),
			container(`"ports": [{"containerPort": 1}, {"containerPort": 2, "name": "web"}]`),
		},
		"a probe": {
			container(`"readinessProbe": {"tcpSocket": {"port": 1}}`), container(`"readinessProbe": {"exec": {"command": ["x"]}, "periodSeconds": 1}`),
			container(`"readinessProbe": {"tcpSocket": {"port": 1}, "periodSeconds": 1}`),
		},
		"a sidecar": {
			defaults(`"sidecars": [{"name": "s", "args": ["x"]}]`), defaults(`"sidecars": [{"name": "s", "image": "i"}]`),
			defaults(`"sidecars": [{"name": "s", "image": "i", "args": ["x"]}]`),
		},
		"tolerations": {
			`{"tolerations": [{"key": "a", "effect": "NoExecute"}, {"key": "b", "operator": "Exists"}]}`,
			`{"tolerations": [{"key": "a", "value": "x"}, {"key": "b", "value": "x"}]}`,
			`{"tolerations": [{"key": "a", "value": "x", "effect": "NoExecute"}, {"key": "b", "operator": "Exists"}]}`,
		},
		"templates": {
			`{"templates": [{"name": "a", "container": {"image": "new"}}, {"name": "b", "suspend": {}}]}`,
			`{"templates": [{"name": "a", "container": {"image": "old", "args": ["x"]}}, {"name": "b", "timeout": "1s", "container": {"image": "old"}}]}`,
			`{"templates": [{"name": "a", "container": {"image": "new", "args": ["x"]}}, {"name": "b", "suspend": {}}]}`,
		},
		"an exit handler in the other spelling": {`{"hooks": {"exit": {"template": "own"}}}`, `{"onExit": "other"}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			if c.want == "" {
				c.want = c.top
			}
			top, base := parse[WorkflowSpec](t, c.top), parse[WorkflowSpec](t, c.base)
			if diff := cmp.Diff(parse[WorkflowSpec](t, c.want), top.Over(base)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if !cmp.Equal(top, parse[WorkflowSpec](t, c.top)) || !cmp.Equal(base, parse[WorkflowSpec](t, c.base)) {
				t.Error("the merge changed its input")
			}
		})
	}
}
