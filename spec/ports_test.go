package spec

import (
	"strings"
	"testing"
)

func TestParsePorts(t *testing.T) {
	for text, want := range map[string]string{"none": "", "080/TCP, 53/UDP,65535": "80 53/udp 65535", "1/sctp": "1/sctp"} {
		if names, err := ParsePorts(text); err != nil || strings.Join(names, " ") != want {
			t.Errorf("%q gives %q and %v", text, names, err)
		}
	}
	for _, text := range []string{"", "0", "65536", "-1", "web", "80/http", "80,", "none, 80"} {
		if names, err := ParsePorts(text); err == nil {
			t.Errorf("%q gives %q", text, names)
		}
	}
}
