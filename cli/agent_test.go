package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/weirflow/weir/cli/command"
)

func TestAgentRefusesFlagsThatDoNotGoTogether(t *testing.T) {
	for args, want := range map[string]string{
		"":                                 "needs a role",
		"-server":                          "needs -data-dir",
		"-dev -client":                     "already",
		"-client -data-dir d":              "needs -servers",
		"-client -data-dir d -servers a":   "-driver exec",
		"-client -data-dir d -join a":      "-join are for -server",
		"-server -data-dir d -servers a":   "find each other by -join",
		"-server -data-dir d -driver exec": "add -client",
		"-server -data-dir d -join a:b":    "-join wants host",
		"-server -data-dir d -bind 0.0.0.0 -tls-dir t":       "add -acl, or",
		"-server -data-dir d -serf-addr 192.0.2.1:2748 -acl": "add -tls-dir",
		"-dev -disconnect-after 1s":                          "at least 2s",
		"-dev -lost-after 5s":                                "cannot be less",
	} {
		var stderr strings.Builder
		if code := Main(strings.Fields("agent "+args), nil, io.Discard, &stderr); code != command.ExitUsage || !strings.Contains(stderr.String(), want) {
			t.Errorf("%q gave %d, %s", args, code, &stderr)
		}
	}
}
