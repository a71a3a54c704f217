package server_test

import (
	"fmt"
	"testing"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
)

func settings(data string) string {
	return "kind: ConfigMap\nmetadata: {name: settings, namespace: weir-system}\ndata: {" + data + "}\n"
}

func TestSettingsBoundTheWorkflowsThatRun(t *testing.T) {
	c := servertest.New(t)
	applyFile(c, settings(`parallelism: "4", namespaceParallelism: "1", namespaceParallelism.big: "2"`))
	for _, namespace := range []string{"a", "big", "c", "d"} {
		for range 3 {
			c.Submit(servertest.FanOut("generateName: w-, namespace: "+namespace, 1))
		}
	}
	running := func() string {
		counts := map[string]int{}
		for _, a := range c.Live() {
			counts[c.View().Workflow(a.Workflow).Namespace]++
		}
		return fmt.Sprint(counts)
	}
	if got := running(); got != "map[a:1 big:2 c:1]" {
		t.Errorf("got %s", got)
	}
	applyFile(c, settings(`parallelism: "100", namespaceParallelism: "3", namespaceParallelism.big: "2"`))
	if got := running(); got != "map[a:3 big:2 c:3 d:3]" {
		t.Errorf("with higher limits, got %s", got)
	}
	for data, want := range map[string]string{`paralelism: "1"`: "no key", `parallelism: "0"`: "at least 1", `namespaceParallelism.A: "1"`: "no key"} {
		expectError(t, errorOf(t.Context(), c.Methods(), transport.ObjectApply, structs.ApplyRequest{FileRequest: servertest.File(settings(data))}), want)
	}
}
