package command

import (
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// DoubleDashes gives each long flag that has one dash a second one. It follows the command line as cobra will,
// so that a flag's value is left alone whatever it looks like.
func DoubleDashes(cmd *cobra.Command, args []string) []string {
	// Cobra reads the process's own arguments in place of a nil list.
	args = append([]string{}, args...)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		arg := args[i]
		if arg == "-" || !strings.HasPrefix(arg, "-") {
			if at := slices.IndexFunc(cmd.Commands(), func(sub *cobra.Command) bool { return sub.Name() == arg || sub.HasAlias(arg) }); at >= 0 {
				cmd = cmd.Commands()[at]
			}
			continue
		}
		cmd.InitDefaultHelpFlag()
		flags := cmd.Flags()
		name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !strings.HasPrefix(arg, "--") {
			if !meantLong(flags, name) {
				if shorthandsWantNext(flags, arg[1:]) {
					i++
				}
				continue
			}
			args[i] = "-" + arg
		}
		if flag := flags.Lookup(name); flag != nil && TakesValue(flag) && !hasValue {
			i++
		}
	}
	return args
}

// meantLong tells a long flag from shorthands such as -ojson. An unknown or misspelt one counts as long,
// so that -namspace is refused by that name and not read as -n amspace.
func meantLong(flags *pflag.FlagSet, name string) bool {
	if len(name) < 2 {
		return false
	}
	long := flags.ShorthandLookup(name[:1]) == nil
	flags.VisitAll(func(flag *pflag.Flag) {
		const distinctive = 6
		near := len(flag.Name) >= distinctive && flag.Name[0] == name[0] && levenshtein.Distance(flag.Name, name, nil) <= 2
		long = long || flag.Name == name || near
	})
	return long
}

// shorthandsWantNext reports whether the next argument is the value of the last of these shorthands.
func shorthandsWantNext(flags *pflag.FlagSet, letters string) bool {
	for i := range len(letters) {
		if flag := flags.ShorthandLookup(letters[i : i+1]); flag == nil || TakesValue(flag) {
			return flag != nil && i == len(letters)-1
		}
	}
	return false
}

// TakesValue is false for a flag that stands alone, such as --wait.
func TakesValue(flag *pflag.Flag) bool { return flag.NoOptDefVal == "" }
