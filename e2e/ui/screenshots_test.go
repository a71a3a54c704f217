package ui

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save a picture of every page, in both themes, to this folder")

// Each page must be complete, fit the window, and name every control, in both themes and on a phone.
func TestEveryPage(t *testing.T) {
	a, b := dev(t, "/ui/")
	a.Gate("gate")
	scene, err := os.ReadFile("testdata/scene.yaml")
	if err != nil {
		t.Fatal(err)
	}
	a.Run(0, "submit", a.File("scene.yaml", string(scene)))
	a.Run(1, "wait", "backfill-orders")
	defer a.Run(0, "terminate", "train-models")

	const models = "/ui/workflow/default/train-models"
	for _, page := range []struct {
		name, path string
		ready      func()
	}{
		{"graph", models, func() { b.sees(".box", "giant", "2nd in line"); b.counts(2, ".panel .wait", "is running its task") }},
		{"step", models, func() { b.click(".box a", "small"); b.sees(".logs", "out of memory") }},
		{"timeline", models + "?tab=timeline", func() { b.sees(".track") }},
		{"logs", models + "?tab=logs", func() { b.sees(".logs", "out of memory") }},
		{"details", "/ui/workflow/default/release-2-4?tab=details", func() { b.sees(".details") }},
		{"approval", "/ui/workflow/default/release-2-4", func() { b.click(".box a", "approve"); b.sees(".panel select") }},
		{"failed", "/ui/workflow/default/backfill-orders", func() { b.sees(".panel", "day(213:213)") }},
		{"dialog", "/ui/workflow/default/build-docs", func() { b.click("button", "Resubmit"); b.sees("dialog select") }},
		{"workflows", "/ui/", func() { b.counts(4, "tbody tr") }},
		{"archive", "/ui/archive", func() { b.sees(".empty") }},
		{"paste", "/ui/submit", func() {
			b.fill("textarea", "spec:\n  entrypoint: main\n  podGC: {strategy: OnPodSuccess}\n  templatez: []\n")
			b.sees(".findings")
		}},
		{"start", "/ui/submit?template=default/release", func() { b.sees("form select") }},
		{"locks", "/ui/locks", func() { b.sees(".lock") }},
		{"templates", "/ui/templates", func() { b.sees("table") }},
		{"schedules", "/ui/schedules", func() { b.sees("table") }},
		{"cluster", "/ui/cluster", func() { b.sees(".node"); b.sees("table") }},
	} {
		b.do(chromedp.EmulateViewport(1440, 860))
		b.visit(page.path)
		page.ready()
		b.counts(0, ".loading")
		if unnamed := eval[[]string](b, unnamedControls); len(unnamed) > 0 {
			t.Errorf("%s has controls without a name: %v", page.name, unnamed)
		}
		for _, look := range []string{"light", "dark", "phone"} {
			if look == "phone" {
				b.do(chromedp.EmulateViewport(400, 860))
			} else {
				eval[string](b, "document.documentElement.dataset.theme = '"+look+"'")
			}
			b.until("document.documentElement.scrollWidth <= innerWidth")
			b.screenshot(page.name + "-" + look)
		}
	}
}

const unnamedControls = `[...document.querySelectorAll("a[href], button, input, select, textarea")]
	.filter(e => !(e.ariaLabel || e.labels?.length || e.matches("a, button") && e.textContent.trim())).map(e => e.outerHTML)`

func (b *tab) screenshot(name string) {
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
