// Package complete answers a shell that asks how a command line could go on. Start reading at Prepare.
//
// It goes by the words in capitals in a command's Use and in a flag's usage, such as WORKFLOW, so a new command needs no line here
// unless it brings a new word. names.go reads the names that only the cluster knows.
package complete

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/files"
	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/state/library"
)

var (
	manifestExtensions = []string{"yaml", "yml", "json"}
	// partialFlag matches a word that can still become a long flag with one dash.
	partialFlag = regexp.MustCompile(`^-[a-z][a-z-]*$`)
)

// Requested reports whether args come from a shell's completion script.
func Requested(args []string) bool {
	return len(args) > 1 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd)
}

// Prepare adds completions to root, for args for which Requested is true. It returns the arguments to run root with.
func Prepare(env *command.Env, root *cobra.Command, args []string) []string {
	addCompletions(env, root)
	root.SetErr(io.Discard)
	typed := args[len(args)-1]
	args = command.DoubleDashes(root, args)
	cmd, _, err := root.Find(args[1 : len(args)-1])
	if err == nil && partialFlag.MatchString(typed) && (len(typed) > 2 || cmd.Flags().ShorthandLookup(typed[1:]) == nil) {
		args[len(args)-1] = "-" + typed
		root.SetOut(singleDashes{env.Stdout})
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

// addCompletions gives completions to the flags and arguments of cmd and of all commands below it.
func addCompletions(env *command.Env, cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		addCompletions(env, sub)
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if command.TakesValue(flag) {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, forFlag(env, flag)) // The flag exists, and has none yet.
		}
	})
	if cmd.ValidArgsFunction != nil {
		return
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		words, repeats := Placeholders(cmd)
		at := len(args)
		if repeats {
			at = min(at, len(words)-1)
		}
		if at < len(words) {
			if complete := ForArgument(env, cmd, words[at]); complete != nil {
				return complete(cmd, args, typed)
			}
		}
		return cobra.NoFileCompletions(cmd, args, typed)
	}
}

// Placeholders returns what a command's Use calls its arguments, and whether the last may repeat.
func Placeholders(cmd *cobra.Command) (words []string, repeats bool) {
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

// ForArgument returns the completions for the argument that cmd's Use calls word, or nil if it does not know that word.
func ForArgument(env *command.Env, cmd *cobra.Command, word string) cobra.CompletionFunc {
	switch word {
	case "WORKFLOW", "JOB":
		return fromCluster(env, workflowNames)
	case "STEP":
		return fromCluster(env, stepNames)
	case "KEY":
		return fromCluster(env, artifactKeys)
	case "NODE":
		return fromCluster(env, nodeNames)
	case "IMAGE":
		return fromCluster(env, imageNames)
	case "SERVER":
		return fromCluster(env, serverNames)
	case "NAME":
		if names := namesIn(cmd.Parent().Name()); names != nil && cmd.Name() != "create" {
			return fromCluster(env, names)
		}
		return cobra.NoFileCompletions
	case "FILE", "FILE|FOLDER":
		switch {
		case cmd.Parent().Name() == "snapshot", cmd.Parent().Name() == "image":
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

func forFlag(env *command.Env, flag *pflag.Flag) cobra.CompletionFunc {
	if value, ok := flag.Value.(interface{ Choices() []string }); ok {
		return among(value.Choices()...)
	}
	switch flag.Name {
	case "from":
		return kindAndName(env)
	case "node-id":
		return fromCluster(env, stepNames)
	case "artifact-name":
		return fromCluster(env, artifactNames)
	case "status":
		return listAmong(slices.Concat(command.UnfinishedPhases, command.FinishedPhases)...)
	case "method":
		return among("GET", "POST", "PUT", "DELETE")
	case "log-level":
		return among("trace", "debug", "info", "warn", "error", "off")
	case "driver":
		return listAmong(registry.Names()...)
	case "config":
		return anyFile("hcl")
	case "parameter-file":
		return anyFile(manifestExtensions...)
	}
	switch word, _ := pflag.UnquoteUsage(flag); word {
	case "NAMESPACE":
		return fromCluster(env, namespaceNames)
	case "WORKFLOW":
		return fromCluster(env, workflowNames)
	case "NODE":
		return fromCluster(env, nodeNames)
	case "SECRET":
		return fromCluster(env, namesIn("secret"))
	case "SOURCE":
		return templateOrKindAndName(env)
	case "FILE":
		return anyFile()
	case "FOLDER":
		return anyFolder
	}
	return cobra.NoFileCompletions
}

// kindAndName completes the kind of --from KIND/NAME, and then the name.
func kindAndName(env *command.Env) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		word, name, hasKind := strings.Cut(typed, "/")
		if !hasKind {
			kinds, directive := among("workflowtemplate/", "clusterworkflowtemplate/", "cronworkflow/")(cmd, args, typed)
			return kinds, directive | cobra.ShellCompDirectiveNoSpace
		}
		kind, known := files.StartableKinds[library.KindNamed(word)]
		if !known {
			return cobra.NoFileCompletions(cmd, args, typed)
		}
		names, directive := fromCluster(env, objectNames(kind))(cmd, nil, name)
		return lists.Map(names, func(name string) string { return word + "/" + name }), directive
	}
}

// templateOrKindAndName is kindAndName for a flag that also takes a WorkflowTemplate's bare name.
func templateOrKindAndName(env *command.Env) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		others, otherDirective := kindAndName(env)(cmd, args, typed)
		names, directive := fromCluster(env, objectNames(api.KindTemplate))(cmd, nil, typed)
		if len(others) > 0 {
			directive = otherDirective
		}
		return append(names, others...), directive
	}
}

// among completes one of the words.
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
		return among(lists.Map(rest, func(word Word) string { return before + string(word) })...)(cmd, args, typed)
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
