package agentcmd

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/weirflow/weir/agent"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/structs"

	"github.com/google/go-cmp/cmp"
)

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func flagsInto(c *agent.Config) *pflag.FlagSet {
	flags := pflag.NewFlagSet("agent", pflag.ContinueOnError)
	addRoleFlags(flags, c)
	addNetworkFlags(flags, c)
	addNodeFlags(flags, c, "label")
	return flags
}

func configure(t *testing.T, args string, texts ...string) (c agent.Config, err error) {
	flags := flagsInto(&c)
	var paths []string
	for _, text := range texts {
		paths = append(paths, filepath.Join(t.TempDir(), "a.hcl"))
		err = errors.Join(err, os.WriteFile(paths[len(paths)-1], []byte(text), 0o600))
	}
	if err := errors.Join(err, flags.Parse(strings.Fields(args))); err != nil {
		t.Fatal(err)
	}
	err = applyConfigFiles(&command.Env{}, flags, paths)
	return c, err
}

func TestConfigFilesSetWhatTheCommandLineLeftAlone(t *testing.T) {
	got, err := configure(t, "--name flag --join flag", `
name             = "first"
data_dir         = "first"
server           = true
bootstrap_expect = 3
join             = ["a", "b"]
servers          = ["a", "b:1"]
lost_after       = "1h"
labels           = { zone = "a", "example.com/rack" = 7 }
taint            = ["gpu", "team=ml:NoExecute"]
resources        = { "nvidia.com/gpu" = 2, cpu = 1.5, memory = "1Ki" }
`, `data_dir = "second"`)
	equal(t, nil, err)
	equal(t, agent.Config{
		Name: "flag", DataDir: "second", Server: true, BootstrapExpect: 3, Join: []string{"flag"}, Servers: []string{"a", "b:1"},
		DisconnectAfter: agent.DefaultDisconnectAfter, LostAfter: time.Hour, DeadServerAfter: agent.DefaultDeadServerAfter,
		Labels:    map[string]string{"zone": "a", "example.com/rack": "7"},
		Taints:    []structs.Taint{{Key: "gpu", Effect: "NoSchedule"}, {Key: "team", Value: "ml", Effect: "NoExecute"}},
		Resources: structs.Resources{"nvidia.com/gpu": 2, "cpu": 1500, "memory": 1024},
	}, got)
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	const clean = "# café\nname = \"é\"\n"
	for name, text := range map[string]string{
		"Windows": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":      strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":  "\xff\xfen\x00a\x00m\x00e\x00=\x00\"\x00\xe9\x00\"\x00",
		"largest": clean + strings.Repeat("\t", maxConfigBytes-len(clean)),
	} {
		if got, err := configure(t, "", text); got.Name != "é" || err != nil {
			t.Errorf("%s: got %q, %v", name, got.Name, err)
		}
	}
}

var configPlace = regexp.MustCompile(`^a\.hcl:\d+:\d+: `)

// FuzzConfig requires that every refusal has a place.
func FuzzConfig(f *testing.F) {
	for _, seed := range []string{
		"name = \"a\"\nserver = true\nbootstrap_expect = 3\nlost_after = \"1h\"", `taints = ["a=b:NoExecute"]`, `join = [for x in [1] : "a${x}"]`,
		`resources = { cpu = 1.5, "a/b" = 2 }`, "labels = { a = <<EOF\nx\nEOF\n}", "name = true ? 1 / 0 : null",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if err := applyConfig(flagsInto(new(agent.Config)), "a.hcl", []byte(text)); err != nil && !configPlace.MatchString(err.Error()) {
			t.Error(err)
		}
	})
}

func TestConfigFaultsHaveAPlace(t *testing.T) {
	for text, want := range map[string]string{
		"\ndatadir = 1":                       "a.hcl:2:1: unknown key datadir; did you mean data_dir?",
		"server {\n}":                         "a.hcl:1:1: a config file has no blocks",
		"name = [1]":                          "a.hcl:1:8: name: a text",
		"name = null":                         "a.hcl:1:8: name: a text",
		"join = [[1]]":                        "a.hcl:1:8: join: a text",
		"name = s1":                           "a.hcl:1:8: Variables not allowed",
		"lost_after = 5":                      `a.hcl:1:14: lost_after: "5" is not valid`,
		`taints = ["a:Never"]`:                "the effects are",
		`resources = { "a/gpu" = 0.5 }`:       "a.hcl:1:13: resources:",
		"label = {}\nlabels = { a = 1 }":      "a.hcl:2:1: label and labels are the same key",
		`{"name": "a"}`:                       "a.hcl:1:1: the file is JSON or YAML, and must be HCL",
		"name\u00a0= \"a\"":                   "a.hcl:1:5: the line has a no-break space",
		"name = 1e999999999":                  "a.hcl:1:8: the number's exponent is too large",
		strings.Repeat(" ", maxConfigBytes+1): "a config file has at most 65536 bytes",
		`name = "`:                            "a.hcl:1:",
	} {
		if _, err := configure(t, "", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
