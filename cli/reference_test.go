package cli

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/internal/frozen"
	"github.com/weirflow/weir/internal/lists"
)

const generatedNote = "<!-- `make generate` writes this page from the commands in cli/. -->"

func TestGeneratedReferencesAreUpToDate(t *testing.T) {
	frozen.CheckGenerated(t, "../docs/reference/cli-reference.md", commandReference())
	frozen.CheckGenerated(t, "../docs/reference/agent-config.md", configReference())
}

func TestTheExamplesAreValidCommandLines(t *testing.T) {
	call, word := regexp.MustCompile(`weir ([^)\n]*)`), regexp.MustCompile(`'[^']*'|\S+`)
	for _, owner := range allCommands() {
		for _, line := range call.FindAllStringSubmatch(owner.Example, -1) {
			root := allCommands()[0]
			words := lists.Map(word.FindAllString(line[1], -1), func(word string) string { return strings.Trim(word, "'") })
			cmd, args, err := root.Find(command.DoubleDashes(root, words))
			if err == nil {
				err = cmp.Or(cmd.ParseFlags(args), cmd.ValidateArgs(cmd.Flags().Args()))
			}
			if err != nil || cmd.CommandPath() != owner.CommandPath() {
				t.Errorf("%q, an example of %s, leads to %s: %v", line[0], owner.CommandPath(), cmd.CommandPath(), err)
			}
			for _, word := range words {
				if _, file, found := strings.Cut(word, "examples/"); found {
					if _, err := os.Stat("../examples/" + file); err != nil {
						t.Errorf("%q: %v", line[0], err)
					}
				}
			}
		}
	}
}

func page(blocks ...[]string) string { return strings.Join(render.Paragraphs(blocks...), "\n") + "\n" }

func commandReference() string {
	all := allCommands()
	root := all[0]
	blocks := [][]string{
		{"# Command reference"}, {generatedNote},
		{"This is what `weir COMMAND --help` prints. [The command line](../start/cli.md) has what the commands share, such as",
			"`-n`/`--namespace` and `-o`/`--output`, which the usage lines here name where they apply."},
	}
	for _, group := range root.Groups() {
		table := []string{"| " + group.ID + " | |", "|---|---|"}
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				table = append(table, fmt.Sprintf("| [`%s`](#weir-%[1]s) | %s |", cmd.Name(), cell(cmd.Short)))
			}
		}
		blocks = append(blocks, table)
	}
	for _, cmd := range all[1:] {
		// Cobra's own commands are told of in cli.md.
		if top := strings.Fields(cmd.CommandPath())[1]; top != "help" && top != "completion" {
			blocks = append(blocks, commandSection(cmd)...)
		}
	}
	return page(blocks...)
}

func commandSection(cmd *cobra.Command) [][]string {
	level := "### "
	if !cmd.Parent().HasParent() {
		level = "## "
	}
	blocks := [][]string{{level + cmd.CommandPath()}, description(cmd)}
	if cmd.HasSubCommands() {
		return blocks
	}
	usage := cmd.Parent().CommandPath() + " " + cmd.Use
	var table []string
	for _, flag := range flagsOf(cmd) {
		word, text := pflag.UnquoteUsage(flag)
		names := strings.TrimSpace("--" + flag.Name + " " + word)
		if flag.Name == "namespace" || flag.Name == "output" {
			if !flag.Hidden {
				usage += " [-" + flag.Shorthand + " " + word + "]"
			}
		} else if !flag.Hidden {
			if flag.Shorthand != "" {
				names = "-" + flag.Shorthand + ", " + names
			}
			if value := defaultOf(flag); value != "" {
				text += " (default " + value + ")"
			}
			table = append(table, fmt.Sprintf("| `%s` | %s |", names, cell(text)))
		}
	}
	if table != nil {
		usage, table = usage+" [flags]", slices.Insert(table, 0, "| Flag | |", "|---|---|")
	}
	blocks = append(blocks, []string{"```", usage, "```"}, table)
	if cmd.Example != "" {
		examples := lists.Map(strings.Split(cmd.Example, "\n"), strings.TrimSpace)
		blocks = append(blocks, slices.Concat([]string{"```sh"}, examples, []string{"```"}))
	}
	return blocks
}

// description turns a help text into Markdown, in which its indented lines are a list.
func description(cmd *cobra.Command) []string {
	lines := strings.Split(prose(cmp.Or(cmd.Long, cmd.Short+".")), "\n")
	for i, line := range lines {
		if item, indented := strings.CutPrefix(line, "  "); indented {
			term, meaning, _ := strings.Cut(item, " ")
			lines[i] = "- `" + term + "`: " + strings.TrimSpace(meaning)
		}
	}
	if len(cmd.Aliases) > 0 {
		lines = append(lines, "Also spelt `"+strings.Join(cmd.Aliases, "` or `")+"`.")
	}
	return lines
}

var quotedCommand = regexp.MustCompile(`"((?:weir|argo) [^"]*)"`)

func prose(text string) string {
	return quotedCommand.ReplaceAllString(strings.NewReplacer("*", `\*`, "<", `\<`).Replace(text), "`$1`")
}

func cell(text string) string { return strings.ReplaceAll(prose(text), "|", `\|`) }

// defaultOf is a flag's default, unless that is nothing or is told in its usage.
func defaultOf(flag *pflag.Flag) string {
	if slices.Contains([]string{"", "[]", "0", "0s", "false"}, flag.DefValue) {
		return ""
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(flag.DefValue)
}

// usageRemark is the end of a usage such as "... (repeatable; default port 2748)".
var usageRemark = regexp.MustCompile(` \((?:repeatable)?(?:; )?(?:default (.*))?\)$`)

func configReference() string {
	table := []string{"| Key | Flag | Type | Default | Meaning |", "|---|---|---|---|---|"}
	for _, key := range configKeys() {
		word, text := pflag.UnquoteUsage(key.flag)
		names, kind, value := "`"+key.name+"`", typeOf(key.flag), defaultOf(key.flag)
		if key.plural != "" {
			names += ", `" + key.plural + "`"
		}
		if kind == "list" && strings.Contains(word, "=") {
			kind = "list or map"
		}
		if remark := usageRemark.FindStringSubmatch(text); remark != nil {
			text, value = strings.TrimSuffix(text, remark[0]), cmp.Or(remark[1], value)
		}
		table = append(table, fmt.Sprintf("| %s | `%s` | %s | %s | %s |", names, strings.TrimSpace("-"+key.flag.Name+" "+word), kind, cell(value), cell(text)))
	}
	return page([]string{"# Agent config reference"}, []string{generatedNote},
		[]string{"These are the keys of a [config file](../start/cli.md#config-files) of [`weir agent`](cli-reference.md#weir-agent).",
			"A duration is a string such as `\"90s\"` or `\"2h\"`."}, table)
}
