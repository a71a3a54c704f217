package cli

import (
	"bytes"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/state/library"
)

// Completion goes by the words in capitals of a command's Use and of a flag's usage, so a new command needs no line here
// unless it brings a new word.

var (
	manifestExtensions = []string{"yaml", "yml", "json"}
	// begunFlag is a word that can still become a long flag with one dash.
	begunFlag = regexp.MustCompile(`^-[a-z][a-z-]*$`)
)

// asksForCompletions reports whether args come from a shell's completion script.
func asksForCompletions(args []string) bool {
	return len(args) > 1 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd)
}

// prepareCompletion readies root for such args, and returns those to run it with.
func (a *app) prepareCompletion(root *cobra.Command, args []string) []string {
	a.addCompletions(root)
	root.SetErr(io.Discard)
	typed := args[len(args)-1]
	args = doubleDashes(root, args)
	cmd, _, err := root.Find(args[1 : len(args)-1])
	if err == nil && begunFlag.MatchString(typed) && (len(typed) > 2 || cmd.Flags().ShorthandLookup(typed[1:]) == nil) {
		args[len(args)-1] = "-" + typed
		root.SetOut(singleDashes{a.stdout})
	}
	return args
}

// singleDashes offers long flags with one dash, since a shell drops what does not begin as it was typed.
// Cobra writes one completion at a time.
type singleDashes struct{ io.Writer }

func (w singleDashes) Write(line []byte) (int, error) {
	_, err := w.Writer.Write(bytes.TrimPrefix(line, []byte("-")))
	return len(line), err
}

func (a *app) addCompletions(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.addCompletions(sub)
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if takesValue(flag) {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, a.flagCompleter(flag)) // The flag exists, and has none yet.
		}
	})
	if cmd.ValidArgsFunction != nil {
		return
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		words, repeats := placeholders(cmd)
		at := len(args)
		if repeats {
			at = min(at, len(words)-1)
		}
		if at < len(words) {
			if complete := a.argumentCompleter(cmd, words[at]); complete != nil {
				return complete(cmd, args, typed)
			}
		}
		return cobra.NoFileCompletions(cmd, args, typed)
	}
}

// placeholders returns what a command's Use calls its arguments, and whether the last may repeat.
func placeholders(cmd *cobra.Command) (words []string, repeats bool) {
	for _, word := range strings.Fields(cmd.Use)[1:] {
		word = strings.Trim(word, "[]")
		if word == "|" || strings.HasPrefix(word, "-") {
			break
		}
		word, repeats = strings.CutSuffix(word, "...")
		words = append(words, word)
	}
	return words, repeats
}

// argumentCompleter returns nil for a word that it does not know.
func (a *app) argumentCompleter(cmd *cobra.Command, word string) cobra.CompletionFunc {
	switch word {
	case "WORKFLOW", "JOB":
		return a.asking(workflowNames)
	case "STEP":
		return a.asking(stepNames)
	case "NODE":
		return a.asking(nodeNames)
	case "SERVER":
		return a.asking(serverNames)
	case "NAME":
		if names := namesIn(cmd.Parent().Name()); names != nil && cmd.Name() != "create" {
			return a.asking(names)
		}
		return cobra.NoFileCompletions
	case "FILE", "FILE|FOLDER":
		switch {
		case cmd.Parent().Name() == "snapshot":
			return anyFile()
		case cmd.Name() == "lint":
			return anyFile(append([]string{"hcl"}, manifestExtensions...)...)
		}
		return anyFile(manifestExtensions...)
	case "FILE.hcl":
		return anyFile("hcl")
	case "FOLDER", "DATA-DIR":
		return anyFolder
	case "COMMAND", "LIMIT", "PATH":
		return cobra.NoFileCompletions
	}
	return nil
}

func (a *app) flagCompleter(flag *pflag.Flag) cobra.CompletionFunc {
	if value, ok := flag.Value.(interface{ choices() []string }); ok {
		return among(value.choices()...)
	}
	switch flag.Name {
	case "from":
		return a.completeFrom
	case "node-id":
		return a.asking(stepNames)
	case "artifact-name":
		return a.asking(artifactNames)
	case "status":
		return listAmong(slices.Concat(unfinishedPhases, finishedPhases)...)
	case "method":
		return among("GET", "POST", "PUT", "DELETE")
	case "log-level":
		return among("trace", "debug", "info", "warn", "error", "off")
	case "driver":
		if runtime.GOOS != "linux" {
			return listAmong(driver.Docker, driver.RawExec)
		}
		return listAmong(driver.Docker, driver.Exec, driver.RawExec)
	case configFlag:
		return anyFile("hcl")
	case "parameter-file":
		return anyFile(manifestExtensions...)
	}
	switch word, _ := pflag.UnquoteUsage(flag); word {
	case "NAMESPACE":
		return a.asking(namespaceNames)
	case "FILE":
		return anyFile()
	case "FOLDER":
		return anyFolder
	}
	return cobra.NoFileCompletions
}

// completeFrom completes the kind of KIND/NAME, and then the name.
func (a *app) completeFrom(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	word, name, hasKind := strings.Cut(typed, "/")
	if !hasKind {
		kinds, directive := among("workflowtemplate/", "clusterworkflowtemplate/", "cronworkflow/")(cmd, args, typed)
		return kinds, directive | cobra.ShellCompDirectiveNoSpace
	}
	kind, known := startableKinds[library.KindNamed(word)]
	if !known {
		return cobra.NoFileCompletions(cmd, args, typed)
	}
	names, directive := a.asking(objectNames(kind))(cmd, nil, name)
	return mapped(names, func(name string) string { return word + "/" + name }), directive
}

func among[Word ~string](words ...Word) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (matches []string, _ cobra.ShellCompDirective) {
		for _, word := range words {
			if strings.HasPrefix(string(word), typed) {
				matches = append(matches, string(word))
			}
		}
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}

// listAmong completes the last of several words with commas between.
func listAmong[Word ~string](words ...Word) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		before := typed[:strings.LastIndex(typed, ",")+1]
		rest := slices.DeleteFunc(slices.Clone(words), func(word Word) bool { return slices.Contains(strings.Split(before, ","), string(word)) })
		return among(mapped(rest, func(word Word) string { return before + string(word) })...)(cmd, args, typed)
	}
}

// anyFile leaves it to the shell to offer folders, and files with one of the extensions if any are given.
func anyFile(extensions ...string) cobra.CompletionFunc {
	if len(extensions) == 0 {
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	}
	return cobra.FixedCompletions(extensions, cobra.ShellCompDirectiveFilterFileExt)
}

var anyFolder = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
