package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/structs"
)

type fake struct{ driver.Driver }

// poolWhere returns a pool of the real kinds, in which the named ones fail for the given reasons and the others are fakes.
func poolWhere(broken map[string]string, more ...driver.Kind) *Pool {
	p := NewPool(datadir.Slot{}, nil)
	p.kinds = append(All(), more...)
	for i := range p.kinds {
		kind := &p.kinds[i]
		if kind.UsesEngine() {
			kind.FindEngine = func(context.Context, func(string) string) (string, error) { return "unix:///fake", nil }
		}
		kind.New = func(driver.Setup) (driver.Driver, error) {
			if reason := broken[kind.Name]; reason != "" {
				return nil, errors.New(reason)
			}
			return fake{}, nil
		}
	}
	return p
}

var (
	noExec         = map[string]string{"exec": "it needs Linux", "oci": "it needs Linux"}
	noExecOrDocker = map[string]string{"exec": "it needs Linux", "oci": "it needs Linux", "docker": "no engine answers"}
)

func choose(t *testing.T, p *Pool, request Request) *Choice {
	t.Helper()
	c, err := p.Choose(request)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// expectPick checks the driver of a task whose containers have the images, or else part of the error.
func expectPick(t *testing.T, c *Choice, want string, images ...string) {
	t.Helper()
	var containers []structs.Container
	for _, image := range images {
		containers = append(containers, structs.Container{Task: &structs.Task{Image: image}})
	}
	picked, err := c.Pick(containers)
	if picked.Name != want && (err == nil || !strings.Contains(want, " ") || !strings.Contains(err.Error(), want)) {
		t.Errorf("images %q: got %q and %v, want %q", images, picked.Name, err, want)
	}
}

func TestDockerTakesTheTasksWithImages(t *testing.T) {
	if _, err := poolWhere(noExecOrDocker).Choose(Request{Names: []string{"raw_exec", "docker"}}); !strings.Contains(fmt.Sprint(err), "no engine answers") {
		t.Errorf("asking for docker: got %v", err)
	}
	p := poolWhere(noExec)
	for _, names := range [][]string{nil, {"raw_exec", "docker"}, {"docker", "raw_exec", "exec"}} {
		both := choose(t, p, Request{Names: names})
		expectPick(t, both, "docker", "busybox")
		expectPick(t, both, "raw_exec", "")
		expectPick(t, both, "an image is needed", "", "busybox")
	}
	expectPick(t, choose(t, p, Request{Names: []string{"docker"}}), "names no image", "")
}

func TestWithoutAnEngineImagesGoToOCIAndNeverToTheHost(t *testing.T) {
	expectPick(t, choose(t, poolWhere(nil), Request{}), "docker", "busybox")
	p := poolWhere(map[string]string{"docker": "no engine answers"})
	expectPick(t, choose(t, p, Request{}), "oci", "busybox")
	expectPick(t, choose(t, p, Request{}), "exec", "")
	expectPick(t, choose(t, p, Request{IgnoreImages: true}), "exec", "busybox")
	p = poolWhere(map[string]string{"docker": "no engine answers", "oci": "no overlay"})
	expectPick(t, choose(t, p, Request{}), "the oci driver does not work here: no overlay; pass `-driver exec`", "busybox")
}

func TestWhereExecDoesNotWork(t *testing.T) {
	p := poolWhere(noExecOrDocker)
	for _, request := range []Request{{Names: []string{"exec"}}, {NoFallback: true}} {
		if _, err := p.Choose(request); !strings.Contains(fmt.Sprint(err), "it needs Linux") {
			t.Errorf("%+v: got %v", request, err)
		}
	}
	fallback := choose(t, p, Request{IgnoreImages: true})
	expectPick(t, fallback, "raw_exec", "")
	expectPick(t, fallback, "`-driver raw_exec`", "busybox")
	expectPick(t, choose(t, p, Request{Names: []string{"raw_exec"}}), "or `-ignore-images`", "busybox")
}

func TestImagesAreIgnoredOnlyWhereDockerCannotTakeThem(t *testing.T) {
	p := poolWhere(noExec)
	both := choose(t, p, Request{Names: []string{"raw_exec", "docker"}, IgnoreImages: true})
	expectPick(t, both, "docker", "busybox")
	expectPick(t, both, "raw_exec", "", "busybox")
	expectPick(t, choose(t, p, Request{IgnoreImages: true}), "an image is needed", "", "busybox")
}

func TestANewDriverNeedsOnlyItsKind(t *testing.T) {
	p := poolWhere(map[string]string{"docker": "no engine answers", "oci": "no overlay"}, driver.Kind{Name: "new", Runs: structs.Images, PrivateView: true})
	c := choose(t, p, Request{})
	if !slices.Equal(c.Names, []string{"new", "exec"}) || !c.Abilities.Has(structs.Images|structs.HostPrograms) {
		t.Errorf("got %+v", c)
	}
	expectPick(t, c, "new", "busybox")
	expectPick(t, choose(t, p, Request{Names: []string{"new"}}), "only the new driver", "")
}
