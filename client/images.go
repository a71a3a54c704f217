package client

import (
	"context"
	"os"
	"path/filepath"

	"github.com/weirflow/weir/client/image"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// ImageConfig says where the oci driver keeps images, and how it reaches registries.
type ImageConfig struct {
	// Dir defaults to a folder in the node's.
	Dir    string
	Budget DiskBudget
	// Mirrors have the form REGISTRY=HOST[/PATH], and CAs are PEM files.
	Mirrors, CAs []string
	// DockerLogins lets every task pull with the Docker logins and credential helpers of the agent's user. nil counts as false.
	DockerLogins *bool
}

// IsDefault reports whether nothing is set.
func (c ImageConfig) IsDefault() bool {
	return c.Dir == "" && c.Budget == DiskBudget{} && len(c.Mirrors)+len(c.CAs) == 0 && c.DockerLogins == nil
}

// Check refuses a malformed mirror, and a CA that cannot be read.
func (c ImageConfig) Check() error { return image.Settings{Mirrors: c.Mirrors, CAs: c.CAs}.Check() }

// settings returns what the supervisor of the node in dataDir is told.
func (c ImageConfig) settings(dataDir string, absolute func(string) string) image.Settings {
	settings := image.Settings{Dir: absolute(c.Dir), Budget: c.Budget, Mirrors: c.Mirrors, CAs: lists.Map(c.CAs, absolute)}
	if c.Dir == "" {
		settings.Dir = absolute(datadir.Slot{Root: dataDir}.Images())
	}
	if c.DockerLogins != nil && *c.DockerLogins {
		settings.DockerConfig = absolute(dockerConfig())
	}
	return settings
}

// dockerConfig returns the file in which `docker login` keeps this user's logins, or "" if the user has no home.
func dockerConfig() string {
	if dir := os.Getenv("DOCKER_CONFIG"); dir != "" {
		return filepath.Join(dir, "config.json")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".docker", "config.json")
}

// KeepsImages reports whether the node's driver for images is the one that its ImageConfig is for.
func (c *Client) KeepsImages() bool { return c.current.Load().Status.Abilities.Has(structs.ImageCache) }

// orderImages passes an order of the servers on to the supervisor, whose user namespace the cache's files belong to.
func (c *Client) orderImages(ctx context.Context, order *msg.ImageOrder) (*msg.ImagesReply, error) {
	link := c.current.Load()
	switch {
	case !link.Status.Abilities.Has(structs.ImageCache):
		return nil, msg.Errorf(msg.CodeConflict, "the node %s has no oci driver any more", c.node.Name)
	case link.isFrozen():
		return nil, msg.Errorf(msg.CodeUnavailable, "the node's supervisor (process %d) does not answer", link.Status.PID)
	}
	return link.OrderImages(ctx, order)
}
