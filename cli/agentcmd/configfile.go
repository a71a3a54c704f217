package agentcmd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/spf13/pflag"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/files"
	"github.com/weirflow/weir/spec/textfile"
)

const (
	configFlag = "config"
	// maxConfigBytes is far more than any needs, and bounds the parser's recursion.
	maxConfigBytes = 64 << 10
)

// applyConfigFiles sets the flags that the command line left alone. A key is a flag's name with underscores,
// so a file can say all that the command line can, and is checked by the same code.
func applyConfigFiles(env *command.Env, flags *pflag.FlagSet, paths []string) error {
	for _, path := range slices.Backward(paths) {
		text, err := files.ReadFile(env, path)
		if err == nil && len(text) > maxConfigBytes {
			err = fmt.Errorf("a config file has at most %d bytes", maxConfigBytes)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if err := applyConfig(flags, path, text); err != nil {
			return err
		}
	}
	return nil
}

func applyConfig(flags *pflag.FlagSet, path string, data []byte) error {
	text, _, fault := textfile.DecodeHCL(data)
	if fault != nil {
		return fmt.Errorf("%s:%s", path, fault)
	}
	file, faults := hclsyntax.ParseConfig(text, path, hcl.InitialPos)
	if faults.HasErrors() {
		return configFault(path, faults[0])
	}
	body := file.Body.(*hclsyntax.Body)
	if len(body.Blocks) > 0 {
		return errorAt(body.Blocks[0].TypeRange, errors.New("a config file has no blocks, only lines of key = value"))
	}
	attributes := slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int { return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte })
	given := map[*pflag.Flag]string{}
	for _, attribute := range attributes {
		flag, err := FlagOfKey(flags, attribute.Name)
		if err != nil {
			return errorAt(attribute.NameRange, err)
		}
		if earlier, twice := given[flag]; twice {
			return errorAt(attribute.NameRange, fmt.Errorf("%s and %s are the same key", earlier, attribute.Name))
		}
		given[flag] = attribute.Name
		value, faults := attribute.Expr.Value(nil)
		if faults.HasErrors() {
			return configFault(path, faults[0])
		}
		if err := setFlag(flag, value); err != nil {
			return errorAt(attribute.Expr.Range(), fmt.Errorf("%s: %w", attribute.Name, err))
		}
	}
	return nil
}

// FlagOfKey returns the flag that a key of a config file sets. A repeatable flag also has its plural as a key.
func FlagOfKey(flags *pflag.FlagSet, key string) (*pflag.Flag, error) {
	name := strings.ReplaceAll(key, "_", "-")
	if flag := flags.Lookup(name); flag != nil && name != configFlag && name != "help" {
		return flag, nil
	}
	if flag := flags.Lookup(strings.TrimSuffix(name, "s")); flag != nil && IsRepeatable(flag) && flag.Name != configFlag {
		return flag, nil
	}
	advice := "the keys are the flags of `weir agent`, with underscores"
	flags.VisitAll(func(flag *pflag.Flag) {
		if distance := levenshtein.Distance(flag.Name, name, nil); distance > 0 && distance <= 2 {
			advice = "did you mean " + strings.ReplaceAll(flag.Name, "-", "_") + "?"
		}
	})
	return nil, fmt.Errorf("unknown key %.80s; %s", key, advice)
}

// IsRepeatable reports whether a flag may be given several times.
func IsRepeatable(flag *pflag.Flag) bool {
	_, isSlice := flag.Value.(pflag.SliceValue)
	_, isList := flag.Value.(listFlag)
	return isSlice || isList
}

// setFlag sets a flag that is not set yet. A repeatable flag gets each item of a list, or each entry of a map as KEY=VALUE.
func setFlag(flag *pflag.Flag, value cty.Value) error {
	var texts []string
	if value.IsNull() || !value.CanIterateElements() || !IsRepeatable(flag) {
		value = cty.TupleVal([]cty.Value{value})
	}
	for key, item := range value.Elements() {
		text, err := convert.Convert(item, cty.String)
		if err != nil || text.IsNull() {
			return errors.New("a text, a number or a truth value is wanted here")
		}
		prefix := ""
		if key.Type() == cty.String {
			prefix = key.AsString() + "="
		}
		texts = append(texts, prefix+text.AsString())
	}
	if flag.Changed {
		return nil
	}
	flag.Changed = true
	for _, text := range texts {
		if err := flag.Value.Set(text); err != nil {
			return fmt.Errorf("%.100q is not valid: %w", text, cmp.Or(errors.Unwrap(err), err))
		}
	}
	return nil
}

func configFault(path string, fault *hcl.Diagnostic) error {
	err := errors.New(fault.Summary + ". " + fault.Detail)
	if fault.Subject == nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return errorAt(*fault.Subject, err)
}

func errorAt(at hcl.Range, err error) error {
	return fmt.Errorf("%s:%d:%d: %w", at.Filename, at.Start.Line, at.Start.Column, err)
}
