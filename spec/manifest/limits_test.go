package manifest_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/structs/limits"
)

func lastOf(faults []manifest.Fault) error {
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("%s", faults[len(faults)-1])
}

func nested(depth int, inner string) string {
	return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
}

// withStatus is a valid file of 8 values, keys included, and then a status, which may hold anything.
func withStatus(value string) string {
	return "kind: ConfigMap\nmetadata: {name: c}\nstatus: " + value + "\n"
}

func withTemplate(fields string) string {
	return `{"metadata": {"name": "w"}, "spec": {"entrypoint": "a", "templates": [{"name": "a", "container": {"command": ["ls"]}, ` + fields + `}]}}`
}

func TestLimitsAtTheirEdges(t *testing.T) {
	for _, c := range []struct {
		name      string
		limit     limits.Limit
		mebibytes uint64
		file      func(n int) string
	}{
		{"bytes", limits.RequestBytes, 128, func(n int) string {
			const file = `{"metadata": {"name": "c"}, "data": {}}`
			return file + strings.Repeat(" ", n-len(file))
		}},
		{"YAML", limits.YAMLDepth, 2, func(n int) string { return withStatus(nested(n-1, "")) }},
		{"JSON", limits.YAMLDepth, 2, func(n int) string {
			return `{"metadata": {"name": "c"}, "data": {}, "status": ` + nested(n-1, "") + "}"
		}},
		{"aliases", limits.YAMLDepth, 2, func(n int) string { return withStatus("[&a " + nested(100, "") + ", " + nested(n-102, "*a") + "]") }},
		{"aliases", limits.YAMLNodes, 16, func(n int) string {
			n -= 9 // with the list
			return withStatus("[&a [" + strings.Repeat("x,", 999) + "]," + strings.Repeat("*a,", n/1000-1) + strings.Repeat("x,", n%1000) + "]")
		}},
		{"templateDefaults", limits.YAMLNodes, 32, func(n int) string {
			// The defaults have 2,000 values, keys included.
			lines := []string{"metadata: {name: w}\nspec:\n  entrypoint: t0\n  templateDefaults: {container: {command: [" + strings.Repeat("x,", 1995) + "]}}\n  templates:"}
			for i := range (n + 1999) / 2000 {
				lines = append(lines, fmt.Sprintf("  - {name: t%d, container: {image: i}}", i))
			}
			return strings.Join(lines, "\n")
		}},
		{"data", limits.ConfigMapBytes, 32, func(n int) string { return "metadata: {name: c}\ndata:\n  a: " + strings.Repeat("x", n-1) }},
		{"decoded", limits.SecretBytes, 32, func(n int) string {
			return secretHead + "data:\n  a: " + base64.StdEncoding.EncodeToString(make([]byte, n-1))
		}},
		{"value", limits.ParameterBytes, 64, func(n int) string {
			return withTemplate(`"inputs": {"parameters": [{"name": "p", "value": "` + strings.Repeat("x", n) + `"}]}`)
		}},
		{"mutexes", limits.StepLocks, 2, func(n int) string {
			names := make([]string, n)
			for i := range names {
				names[i] = fmt.Sprintf(`{"name": "m%d"}`, i)
			}
			return withTemplate(`"synchronization": {"mutexes": [` + strings.Join(names, ",") + "]}")
		}},
		{"patch", limits.GraceSeconds, 2, func(n int) string {
			return withTemplate(fmt.Sprintf(`"podSpecPatch": "terminationGracePeriodSeconds: %d"`, n))
		}},
	} {
		t.Run(c.limit.Name+"/"+c.name, func(t *testing.T) {
			limittest.Edge(t, c.limit, c.mebibytes, func(over int) error { return lastOf(load(c.file(c.limit.Max+over), run).Errors()) })
		})
	}
}

func aliasBomb(leaf string, levels int) string {
	text := "- &l0 " + leaf + "\n"
	for i := range levels {
		text += fmt.Sprintf("- &l%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*l%d, ", i), 10))
	}
	return text
}

func TestBombsAreRefusedByEveryReader(t *testing.T) {
	for _, c := range []struct {
		name      string
		limit     limits.Limit
		mebibytes uint64
		file      string
	}{
		{"many aliases", limits.YAMLNodes, 2, aliasBomb("x", 30)},
		{"large aliases", limits.RequestBytes, 2, aliasBomb(strings.Repeat("x", 10_000), 4)},
		// These two files have 4 MB, of which decoding makes one copy.
		{"long list", limits.YAMLNodes, 6, "[" + strings.Repeat("a,", limits.YAMLNodes.Max) + "]"},
		{"long block", limits.YAMLNodes, 6, strings.Repeat("-\n", limits.YAMLNodes.Max+1)},
		{"unclosed brackets", limits.YAMLDepth, 32, strings.Repeat("[", 100_000)},
		{"broken documents", limits.FileErrors, 64, strings.Repeat("---\n@\n", 100_000)},
	} {
		t.Run(c.name, func(t *testing.T) {
			source := manifest.Source{Name: "f", Data: []byte(c.file)}
			for _, read := range []func() []manifest.Fault{
				func() []manifest.Fault { return manifest.Load([]manifest.Source{source}, run).Faults },
				func() []manifest.Fault { _, faults := manifest.ReadParameters(source); return faults },
				func() []manifest.Fault { _, faults := manifest.ReadStubs(source); return faults },
			} {
				limittest.Refused(t, c.limit, c.mebibytes, func() error { return lastOf(read()) })
			}
		})
	}
}

func TestFaultsAreBounded(t *testing.T) {
	most := limits.FileErrors.Max
	for kind, document := range map[string]string{"errors": "a\n", "warnings": withStatus("1")} {
		for n, want := range map[int]int{most: most, most + 1: most + 1, 2 * most: most + 1} {
			faults := load(strings.Repeat("---\n"+document, n), run).Faults
			cut := strings.Contains(fmt.Sprint(lastOf(faults)), "the number of "+kind+" exceeds the limit file-errors")
			if len(faults) != want || cut != (n > most) {
				t.Errorf("%d %s gave %d, ending in %v", n, kind, len(faults), lastOf(faults))
			}
		}
	}
}
