package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ParsePorts reads a list such as "8080, 53/udp", or "none". It returns each port in one spelling, which leaves out "/tcp".
func ParsePorts(text string) (names []string, _ error) {
	if text == "none" {
		return nil, nil
	}
	for entry := range strings.SplitSeq(text, ",") {
		digits, protocol, _ := strings.Cut(strings.ToLower(strings.TrimSpace(entry)), "/")
		number, err := strconv.ParseUint(digits, 10, 16)
		if err != nil || number == 0 || !slices.Contains([]string{"", "tcp", "udp", "sctp"}, protocol) {
			return nil, fmt.Errorf("%.80q is not a port: write a list such as \"8080, 53/udp\", or none", strings.TrimSpace(entry))
		}
		name := strconv.FormatUint(number, 10)
		if protocol != "" && protocol != "tcp" {
			name += "/" + protocol
		}
		names = append(names, name)
	}
	return names, nil
}
