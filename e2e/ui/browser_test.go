// Package ui tests the web UI in Chromium, against the built binary.
package ui

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/testenv"
)

const timeout = time.Minute

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// tab is a browser with one page. At the test's end no script may have failed, and nothing may have been asked of another host.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string

	mu       sync.Mutex
	requests []string
}

func chromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	testenv.Lacks(t, "chromium", exec.ErrNotFound)
	return ""
}

// start is the first line of every test.
func start(t *testing.T) {
	chromium(t)
	t.Parallel()
}

func open(t *testing.T, base, path string) *tab {
	t.Helper()
	home, err := os.MkdirTemp("", "weir-ui-")
	if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium(t)), chromedp.NoSandbox, chromedp.IgnoreCertErrors,
		chromedp.UserDataDir(home), chromedp.Env("HOME="+home, "TMPDIR="+home), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	b := &tab{t: t, ctx: ctx, base: base}
	var listeners sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		release()
		listeners.Wait()
		harness.Until(t, "the browser is gone", func() bool { return len(harness.ProcessesUsing(home)) == 0 && os.RemoveAll(home) == nil })
	})
	b.do(chromedp.EmulateViewport(1440, 900))
	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	listeners.Go(func() {
		for m, err := range messages {
			// The browser logs every refusal and outage, of which the tests cause many.
			if err == nil && m.Type != chromedp.ConsoleLog && !strings.HasPrefix(m.Text, "Failed to load resource") && !strings.HasPrefix(m.Text, "[DOM]") {
				t.Errorf("the console has: %s", m.Text)
			}
		}
	})
	listeners.Go(func() {
		for event, err := range requests {
			if err == nil {
				b.noteRequest(event.Request.URL)
			}
		}
	})
	b.visit(path)
	return b
}

func (b *tab) noteRequest(address string) {
	path, own := strings.CutPrefix(address, b.base+"/")
	if !own && !strings.HasPrefix(address, "data:") {
		b.t.Errorf("the page asked for %s", address)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests = append(b.requests, "/"+path)
}

func (b *tab) requested() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests)
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) visit(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.base + path))
}

func eval[T any](b *tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
	return value
}

// until waits for a script to be true. It may fail meanwhile, as when the page reloads.
func (b *tab) until(script string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, timeout)
	defer cancel()
	for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
		if holds, _ := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+script+")")); holds {
			return
		}
	}
	b.t.Fatalf("never: %s\nThe page at %s", script, eval[string](b, "location.href + ' has:\\n' + document.body.innerText.slice(0, 4000)"))
}

// finder is a script for the visible elements that match a selector and have all the texts, or have them as their label.
func finder(selector string, texts ...string) string {
	arguments, _ := json.Marshal(append([]string{selector}, texts...))
	return fmt.Sprintf(`((selector, ...texts) => [...document.querySelectorAll(selector)].filter(
		e => e.checkVisibility() && texts.every(text => e.textContent.includes(text) || e.ariaLabel === text)))(...%s)`, arguments)
}

func (b *tab) sees(selector string, texts ...string) {
	b.t.Helper()
	b.until(finder(selector, texts...) + ".length > 0")
}

func (b *tab) counts(n int, selector string, texts ...string) {
	b.t.Helper()
	b.until(fmt.Sprintf("%s.length === %d", finder(selector, texts...), n))
}

// click uses the mouse, so it fails on what is covered. The mouse waits until the page has stopped moving under it.
func (b *tab) click(selector string, texts ...string) {
	b.t.Helper()
	b.until(`(e => {
		e?.scrollIntoView({block: "nearest", inline: "nearest"});
		const r = e.getBoundingClientRect(), before = window.aim;
		window.aim = [r.x + r.width / 2, r.y + r.height / 2];
		return String(before) === String(aim) && e.contains(document.elementFromPoint(...aim));
	})(` + finder(selector, texts...) + "[0])")
	aim := eval[[2]float64](b, "(a => (window.aim = undefined, a))(aim)")
	b.do(chromedp.MouseClickXY(aim[0], aim[1]))
}

// fill replaces a field's text, as by pasting.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.click(selector)
	quoted, _ := json.Marshal(text)
	b.until(fmt.Sprintf(`(document.activeElement.select(), document.execCommand("insertText", false, %s))`, quoted))
}

func (b *tab) choose(selector, value string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(e => (e.value = %q, e.dispatchEvent(new Event("input")), e.dispatchEvent(new Event("change")), e.value === %[1]q))(%s[0])`, value, finder(selector)))
}

func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func dev(t *testing.T, path string, flags ...string) (*harness.Agent, *tab) {
	t.Helper()
	start(t)
	a := harness.Dev(t, flags...)
	return a, open(t, "http://"+a.Address, path)
}
