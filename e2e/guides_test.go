package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/e2e/harness"
)

// These tests follow the manual's pages as a reader would. A block of code means:
//
//	sh      Commands that must succeed. One that starts with "!" or ends in "# fails" must exit with 1.
//	text    Lines that the commands before it print, in any order, apart from times and generated names.
//	diff    A change to the file that its first line names.
//	others  The file that the first line names, as in "# backup.yaml". Under examples/ it is an excerpt,
//	        in which "..." stands for lines that are left out. A block with no such line is not checked.

func TestTheTutorial(t *testing.T) {
	t.Parallel()
	newGuide(t, harness.NewShell(t)).follow(codeBlocks(t, "start/tutorial.md"))
}

func TestTheGuides(t *testing.T) {
	t.Parallel()
	for _, page := range append(manualPages(t, "workflows/*.md"), "start/cli.md") {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			blocks := codeBlocks(t, page)
			// Under raw_exec, a task's absolute paths would be the host's.
			if slices.ContainsFunc(blocks, func(b codeBlock) bool { return absolutePath.MatchString(b.text) }) {
				harness.NeedsDriver(t, "exec")
			}
			g := newGuide(t, harness.Dev(t).Shell)
			harness.Must(t, os.CopyFS(filepath.Join(g.Dir, "examples"), os.DirFS(harness.Path("examples"))))
			g.follow(blocks)
		})
	}
}

func TestTheWorkflowOfTheReadme(t *testing.T) {
	t.Parallel()
	g := newGuide(t, harness.NewShell(t))
	blocks := codeBlocks(t, "../README.md")
	g.showFile(blocks[0].text)
	g.sh(0, g.find(`(?m)^(weir run .*)`, blocks[1].text)).Prints("Hello, Ada!", "Succeeded")
}

func TestEveryWorkflowInTheManualLintsClean(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	for _, page := range manualPages(t, "../README.md", "*.md", "*/*.md") {
		// The tutorial's files refer to each other, so its own test lints them.
		if page == "start/tutorial.md" {
			continue
		}
		for _, b := range codeBlocks(t, page) {
			if b.language == "yaml" && wholeSpec.MatchString(b.text) {
				// The page's name in the file's says where a fault is.
				s.Run(0, "lint", s.File(filepath.Base(page)+".yaml", b.text)).Says("no faults").Lacks("warning")
			}
		}
	}
}

var (
	absolutePath = regexp.MustCompile(`(path|mountPath): /`)
	wholeSpec    = regexp.MustCompile(`(?m)^spec:`)
	fileName     = regexp.MustCompile(`\A# (\S+)\n`)
	mustFail     = regexp.MustCompile(`(?m)^(?:! (.*)|(.*) # fails)$`)
	endsInWhy    = regexp.MustCompile(`(?m)^weir why .*\n\z`)
	// varying matches what differs between runs: a generated name's suffix, a duration, a port, and a count of a lock's users.
	varying = regexp.MustCompile(`-[a-z0-9]{5}\b|\bin \d[\w.]*|\b\d[\d.]*(ms|s|m\d+s)\b|:\d+/ui/|\d+ held, \d+ waiting`)
)

// manualPages returns the pages that match the patterns. Both are relative to docs.
func manualPages(t *testing.T, patterns ...string) (pages []string) {
	t.Helper()
	for _, pattern := range patterns {
		paths, err := filepath.Glob(harness.Path("docs", pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		for _, path := range paths {
			page, err := filepath.Rel(harness.Path("docs"), path)
			harness.Must(t, err)
			pages = append(pages, page)
		}
	}
	return pages
}

// guide is a reader of a page that needs only one machine.
type guide struct {
	*reader
	// commands is the latest block of commands, and printed is its output.
	commands string
	printed  harness.Result
}

func newGuide(t *testing.T, shell *harness.Shell) *guide {
	g := &guide{reader: &reader{Shell: shell, t: t, files: map[string]string{}}}
	g.File("variables", "")
	return g
}

func (g *guide) follow(blocks []codeBlock) {
	g.t.Helper()
	for _, b := range blocks {
		switch {
		case b.language == "sh" && strings.HasPrefix(b.text, "weir agent "):
			g.startAgent(strings.Fields(b.text)[2:])
		case b.language == "sh":
			g.run(b.text)
		case b.language == "text":
			g.checkOutput(b.text)
		case b.language == "diff":
			g.patch(b.text)
		case fileName.MatchString(b.text):
			g.showFile(b.text)
		}
	}
}

// startAgent starts the page's agent on a free port, and points the later commands at it.
func (g *guide) startAgent(flags []string) {
	g.t.Helper()
	a := g.Agent(flags...)
	a.AwaitReady()
	g.Shell = a.Shell
	// The saved variables hold the previous WEIR_ADDR.
	g.File("variables", "")
}

func (g *guide) run(commands string) {
	g.t.Helper()
	// The shell's -e does not act on a command that is negated.
	const fails = `fails() { code=0; "$@" || code=$?; test $code = 1; }` + "\n"
	g.commands = commands
	g.printed = g.sh(0, fails+mustFail.ReplaceAllString(commands, "fails $1$2"))
}

func (g *guide) checkOutput(shown string) {
	g.t.Helper()
	// A reader is slow enough for the workflow to reach the wait that why explains, but a test must ask again.
	if why := endsInWhy.FindString(g.commands); why != "" {
		harness.Until(g.t, why+" prints\n"+shown, func() bool { return len(missingLines(shown, g.sh(0, why))) == 0 })
		return
	}
	if missing := missingLines(shown, g.printed); len(missing) > 0 {
		g.t.Errorf("the page shows these lines:\n%sbut they are not in the output of %s", strings.Join(missing, ""), g.printed)
	}
}

func missingLines(shown string, printed harness.Result) (missing []string) {
	normalize := func(text string) string { return oneLine(varying.ReplaceAllString(text, "~")) }
	all := normalize(printed.Stdout + printed.Stderr)
	for line := range strings.Lines(shown) {
		if !strings.Contains(all, normalize(line)) {
			missing = append(missing, line)
		}
	}
	return missing
}

// oneLine turns each run of white space into one space, so that indentation and the widths of columns do not count.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// showFile saves a file of the page, or compares an excerpt with the example that it comes from.
func (g *guide) showFile(block string) {
	g.t.Helper()
	name, text := g.splitFileName(block)
	if !strings.HasPrefix(name, "examples/") {
		g.write(name, text)
		return
	}
	example, err := os.ReadFile(harness.Path(name))
	harness.Must(g.t, err)
	for part := range strings.SplitSeq(text, "...\n") {
		if !strings.Contains(oneLine(string(example)), oneLine(part)) {
			g.t.Errorf("the page shows this, which %s lacks:\n%s", name, part)
		}
	}
}

// patch applies a diff of one hunk, whose old lines must be in the file exactly once.
func (g *guide) patch(block string) {
	g.t.Helper()
	name, hunk := g.splitFileName(block)
	var before, after string
	for line := range strings.Lines(hunk) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	if n := strings.Count(g.files[name], before); n != 1 {
		g.t.Fatalf("the old lines of this change are in %s %d times:\n%s", name, n, hunk)
	}
	g.write(name, strings.Replace(g.files[name], before, after, 1))
}

func (g *guide) splitFileName(block string) (name, text string) {
	g.t.Helper()
	return g.find(fileName.String(), block), fileName.ReplaceAllString(block, "")
}

// write saves a file, and lints it together with the page's others, to which it may refer.
func (g *guide) write(name, text string) {
	g.t.Helper()
	g.files[name] = text
	g.File(name, text)
	g.Run(0, slices.AppendSeq([]string{"lint"}, maps.Keys(g.files))...).Lacks("warning")
}
