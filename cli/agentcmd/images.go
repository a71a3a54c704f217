package agentcmd

import (
	"errors"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/weirflow/weir/client"
)

// AddCacheFlags adds the flags for the oci driver's cache of images. Each description begins with when.
func AddCacheFlags(flags *pflag.FlagSet, c *client.ImageConfig, when string) {
	flags.Func("image-cache", when+"keep images in this `FOLDER` (default client/images in the data folder, or without one weir/images in the user's cache folder)", func(dir string) error {
		c.Dir = dir
		if dir == "" {
			return errors.New("it is empty")
		}
		return nil
	})
	flags.Var(&c.Budget, "image-budget", when+"evict unused images once all take this `SIZE`, as in 50Gi or 10% of the file system")
}

// AddRegistryFlags adds the flags that say how the oci driver reaches registries. Each description begins with when.
func AddRegistryFlags(flags *pflag.FlagSet, c *client.ImageConfig, when string) {
	flags.StringSliceVar(&c.Mirrors, "registry-mirror", nil, when+"try a mirror before a registry, given as `REGISTRY=HOST[/PATH]` (repeatable)")
	flags.StringSliceVar(&c.CAs, "registry-ca", nil, when+"also trust the authorities in this PEM `FILE` for registries (repeatable)")
	flags.Var(optionalBool{&c.DockerLogins}, "allow-docker-logins",
		when+"let every task pull with this user's Docker logins and credential helpers (implied under -dev and run, unless it is set to false)")
	flags.Lookup("allow-docker-logins").NoOptDefVal = "true"
}

// optionalBool is a flag that stays nil unless it is given.
type optionalBool struct{ value **bool }

func (b optionalBool) String() string { return strconv.FormatBool(*b.value != nil && **b.value) }
func (optionalBool) Type() string     { return "bool" }
func (optionalBool) IsBoolFlag() bool { return true }

func (b optionalBool) Set(text string) error {
	value, err := strconv.ParseBool(text)
	*b.value = &value
	return err
}
