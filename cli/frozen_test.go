package cli

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirflow/weir/cli/agentcmd"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/internal/frozen"
	"github.com/weirflow/weir/internal/lists"
)

// allCommands lists every command, each before its verbs, with those that cobra adds at the last moment.
func allCommands() (all []*cobra.Command) {
	root := quietApp().root()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	var add func(*cobra.Command)
	add = func(cmd *cobra.Command) {
		all = append(all, cmd)
		for _, verb := range cmd.Commands() {
			add(verb)
		}
	}
	add(root)
	return all
}

func flagsOf(cmd *cobra.Command) (all []*pflag.Flag) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { all = append(all, flag) })
	return all
}

// typeOf is what a user can tell of a flag's type, whichever of pflag's holds it.
func typeOf(flag *pflag.Flag) string {
	switch name := flag.Value.Type(); {
	case agentcmd.IsRepeatable(flag), name == "parameter":
		return "list"
	case name == "bool", name == "duration":
		return name
	case strings.Contains(name, "int"):
		return "number"
	}
	return "string"
}

// configKey is a key of an agent's config file.
type configKey struct {
	name, plural string
	flag         *pflag.Flag
}

// configKeys has the keys that the reader of config files takes.
func configKeys() (keys []configKey) {
	cmd := agentcmd.Command(quietApp().Env)
	for _, flag := range flagsOf(cmd) {
		key := configKey{name: strings.ReplaceAll(flag.Name, "-", "_"), flag: flag}
		if found, _ := agentcmd.FlagOfKey(cmd.Flags(), key.name+"s"); found == flag && !strings.HasSuffix(key.name, "s") {
			key.plural = key.name + "s"
		}
		if found, _ := agentcmd.FlagOfKey(cmd.Flags(), key.name); found == flag {
			keys = append(keys, key)
		}
	}
	return keys
}

func TestFrozenCommands(t *testing.T) {
	var lines []string
	for _, cmd := range allCommands() {
		path := cmd.CommandPath()
		lines = append(lines, path)
		for _, alias := range cmd.Aliases {
			lines = append(lines, path+" has the alias "+alias)
		}
		for _, flag := range flagsOf(cmd) {
			// A flag may gain a shorthand or a choice, so those have lines of their own.
			long := path + " --" + flag.Name
			lines = append(lines, long+" "+typeOf(flag))
			if flag.Shorthand != "" {
				lines = append(lines, long+" is -"+flag.Shorthand)
			}
			if value, ok := flag.Value.(interface{ Choices() []string }); ok {
				lines = append(lines, lists.Map(value.Choices(), func(word string) string { return long + " takes " + word })...)
			}
		}
	}
	for meaning, code := range map[string]int{"done": command.ExitDone, "failed": command.ExitFailed, "usage": command.ExitUsage, "unknown": command.ExitUnknown} {
		lines = append(lines, fmt.Sprintf("exit %d %s", code, meaning))
	}
	frozen.Check(t, "testdata/frozen/commands.txt", lines)
}

func TestFrozenConfigKeys(t *testing.T) {
	var lines []string
	for _, key := range configKeys() {
		for name := range strings.FieldsSeq(key.name + " " + key.plural) {
			lines = append(lines, name+" "+typeOf(key.flag))
		}
	}
	frozen.Check(t, "testdata/frozen/config.txt", lines)
}

// The variables have no table in the code, so their names are taken from its strings.
func TestFrozenEnvironment(t *testing.T) {
	variable := regexp.MustCompile(`"(WEIR_[A-Z_]+|NO_COLOR)"`)
	var lines []string
	for folder, use := range map[string]string{".": "is read", "../api": "is read", "../scheduler/eval": "is given to tasks"} {
		err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for _, match := range variable.FindAllStringSubmatch(string(source), -1) {
				lines = append(lines, match[1]+" "+use)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	frozen.Check(t, "testdata/frozen/environment.txt", lines)
}
