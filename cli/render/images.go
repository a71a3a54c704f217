package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs"
)

// NodeImages is one node's answer to a command of `weir image`.
type NodeImages struct {
	Node   string `json:"node"`
	NodeID string `json:"nodeId"`
	api.NodeImages
}

// Images lists the nodes' images, and then how much of its budget each node uses.
func (s Style) Images(nodes []NodeImages) []string {
	rows := [][]Text{heading("NODE", "IMAGE", "ID", "SIZE", "SOURCE", "LAST USED")}
	var totals []string
	for _, n := range nodes {
		for _, image := range n.Images {
			source, used := "pulled", "in use"
			if image.Loaded {
				source = "loaded"
			}
			if image.Private {
				source = "pulled with a Secret"
			}
			if !image.InUse {
				used = wholeSeconds(max(time.Since(image.UsedAt), time.Second)) + " ago"
			}
			rows = append(rows, cells(n.Node, image.Name, shortDigest(image.ID), byteSize(image.Bytes), source, used))
		}
		totals = append(totals, OneLine(fmt.Sprintf("%s: %s, %s", n.Node, Count(len(n.Images), "image"), n.usage())))
	}
	if len(rows) == 1 {
		return totals
	}
	return Paragraphs(s.columns(rows), totals)
}

// ImagesDone returns a function that says what nodes have done with images, such as "pulled".
func ImagesDone(done string) func(Style, []NodeImages) []string {
	return func(_ Style, nodes []NodeImages) (lines []string) {
		for _, n := range nodes {
			for _, image := range n.Images {
				lines = append(lines, OneLine(fmt.Sprintf("%s: %s %s (%s, %s)", n.Node, done, image.Name, shortDigest(image.ID), byteSize(image.Bytes))))
			}
			if len(n.Images) == 0 {
				lines = append(lines, OneLine(fmt.Sprintf("%s: %s nothing", n.Node, done)))
			}
		}
		return lines
	}
}

func (n NodeImages) usage() string {
	return fmt.Sprintf("%s of a budget of %s", byteSize(n.Bytes), byteSize(n.BudgetBytes))
}

func byteSize(n int64) string { return structs.FormatAmount(structs.ResourceMemory, n) }

func shortDigest(digest string) string {
	digits := strings.TrimPrefix(digest, "sha256:")
	return digits[:min(len(digits), 12)]
}
