package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
)

// mendable fails until there is a file named mended. Its loop takes several chunks of format 1's archive, and its last step needs a large value.
const mendable = `
metadata: {name: %s, labels: {team: %s}}
spec:
  entrypoint: main
  ttlStrategy: {%s}
  templates:
  - name: main
    steps:
    - [{name: first, template: first}]
    - [{name: each, template: first, withSequence: {count: "600"}, when: "{{item}} < 0"}]
    - [{name: last, template: last, arguments: {parameters: [{name: text, value: "{{steps.first.outputs.result}}"}]}}]
  - {name: first, script: {command: [sh], source: 'echo first >> $DIR/notes; printf %%0999d 7'}}
  - name: last
    inputs: {parameters: [{name: text}]}
    script: {command: [sh], source: 'test -e $DIR/mended && text={{inputs.parameters.text}} && echo ${#text} >> $DIR/notes'}
`

// archiveRoutes must show the same before, during and after the upgrade.
var archiveRoutes = []string{
	"/v1/workflows", "/v1/archive", "/v1/archive?selector=team%3Db", "/v1/archive?phase=Failed&prefix=re",
	"/v1/archive/retried", "/v1/archive/retried/steps", "/v1/workflow/spared/steps",
	"/api/v1/archived-workflows-label-keys", "/api/v1/archived-workflows-label-values?listOptions.labelSelector=team",
	"/api/v1/archived-workflows?listOptions.fieldSelector=ext.showRemainingItemCount%3Dtrue&listOptions.limit=2&fields=items.metadata.name",
}

// show returns the decoded body of a route.
func show(t *testing.T, client *api.Client, route string) (shown any) {
	t.Helper()
	response, err := client.Do(t.Context(), http.MethodGet, route, nil, nil)
	harness.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s gave %s, %v: %s", route, response.Status, err, body)
	}
	harness.Must(t, json.Unmarshal(body, &shown))
	if list, ok := shown.(map[string]any); ok && list["items"] != nil {
		return list["items"] // The rest of a list of Argo's has the present index.
	}
	return shown
}

func TestTheFirstReleasesArchiveMigratesWhole(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{FirstRelease: true, ShortRetention: true})
	fail := func(name, team, ttl string) {
		c.Run(1, "submit", c.File(name+".yaml", fmt.Sprintf(mendable, name, team, ttl)), "--wait")
	}
	fail("retried", "a", "")
	fail("copied", "b", "")
	fail("deleted", "b", "")
	c.Run(0, "system", "gc")
	fail("spared", "c", "secondsAfterFailure: 9999")
	fail("plain", "c", "secondsAfterSuccess: 9999")
	before := map[string]any{}
	for _, route := range archiveRoutes {
		before[route] = show(t, c.API, route)
	}
	expectTheSame := func(when string, m *testcluster.Member) {
		for route, want := range before {
			for _, difference := range harness.Differences(route+" ", want, show(t, m.API, route)) {
				t.Errorf("%s: %s", when, difference)
			}
		}
		c.Run(0, "operator", "check")
	}

	leader := c.Leader()
	for i, m := range append(testcluster.Except(c.Servers, leader), leader) {
		m.Stop()
		m.Upgrade()
		c.AwaitHealthy()
		if i == 0 {
			expectTheSame("under an old leader", m)
			c.Await("the new follower answers from its own state of format 1", func(ctx context.Context) error {
				found, _, err := m.API.Workflows(ctx, api.WorkflowListOptions{Query: api.Query{Stale: true}, Archived: true, Selector: "team=b"})
				if err == nil && len(found) != 2 {
					return fmt.Errorf("it lists %+v", found)
				}
				return err
			})
		}
	}
	awaitServers(c, "have migrated", func(s api.Server) bool { return s.DataFormat == 2 && !s.Migrating })
	expectTheSame("after the migration", leader)
	c.SnapshotAt(c.Leader().LastEntry(), c.Servers...)
	each(c.Servers, (*testcluster.Member).Kill)
	c.UndoFaults()
	c.AwaitHealthy()
	expectTheSame("after a restart", leader)

	c.File("mended", "")
	c.Run(0, "archive", "retry", "retried", "--wait")
	c.Run(0, "resubmit", "copied", "--memoized", "--wait")
	if got, want := c.Lines("notes")[5:], []string{"999", "999"}; !slices.Equal(got, want) {
		t.Errorf("the reruns noted %q", got)
	}
	c.Run(0, "archive", "delete", "deleted")
	for i := range testcluster.RetentionCount {
		c.Run(0, "submit", c.File("more.yaml", workflow(fmt.Sprint("more-", i), "true")), "--wait")
	}
	c.Run(0, "list").Prints("spared").Lacks("plain")
	c.Run(0, "archive", "list").Prints("plain").Lacks("deleted")
	c.Run(0, "operator", "check")
}
