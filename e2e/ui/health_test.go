package ui

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestANodesCardSaysWhyItIsUnhealthy(t *testing.T) {
	data := t.TempDir()
	_, b := dev(t, "/ui/cluster", "-name", "only", "-data-dir", data)
	b.sees(".node", "Disk budget")
	folder := filepath.Join(data, "client")
	if err := os.Rename(folder, folder+".away"); err != nil {
		t.Fatal(err)
	}
	b.sees(".node", "Unhealthy", "It gets no new tasks, because the data folder cannot be written", "Check that the file system is mounted")
	b.screenshot("unhealthy-light")
	b.do(chromedp.EmulateViewport(400, 860))
	b.until("document.documentElement.scrollWidth <= innerWidth")
	b.screenshot("unhealthy-phone")

	if err := os.Rename(folder+".away", folder); err != nil {
		t.Fatal(err)
	}
	b.counts(0, ".node", "Unhealthy")
}
