package argo_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
)

func TestCreateGeneratesAName(t *testing.T) {
	s := newSite(t)
	names := map[string]bool{}
	for path, body := range map[string]string{
		"/api/v1/workflow-templates/default": `{"template": {"metadata": {"generateName": "t-"}, "spec": ` + taskSpec + `}}`,
		"/api/v1/cron-workflows/default":     `{"cronWorkflow": {"metadata": {"generateName": "t-"}, "spec": {"schedules": ["@yearly"], "workflowSpec": ` + taskSpec + `}}}`,
	} {
		for range 2 {
			var o api.Object
			if err := json.Unmarshal([]byte(s.expect(http.StatusOK, "POST "+path, body)), &o); err != nil || !strings.HasPrefix(o.Metadata.Name, "t-") {
				t.Fatalf("got the name %q, %v", o.Metadata.Name, err)
			}
			s.expect(http.StatusOK, "GET "+path+"/"+o.Metadata.Name, "")
			names[o.Metadata.Name] = true
		}
	}
	if len(names) != 4 {
		t.Errorf("four objects have the names %v", names)
	}
}
