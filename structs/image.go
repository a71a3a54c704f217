package structs

import (
	"hash/crc32"
	"slices"
	"strings"

	"github.com/weirflow/weir/structs/limits"
)

// ImageKey is a hash of an image's name, or zero for no image. It only steers placement, so a collision costs at most a pull.
// Being small, it can travel in every write of a node's row, and it shows no namespace's names to another.
type ImageKey uint32

// KeyOfImage gives the same key for all spellings of a name, such as busybox and docker.io/library/busybox:latest.
func KeyOfImage(name string) ImageKey {
	if name == "" {
		return 0
	}
	if _, digest, pinned := strings.Cut(name, "@"); pinned {
		name = digest
	}
	for _, implied := range [...]string{"index.docker.io/", "docker.io/", "library/"} {
		name = strings.TrimPrefix(name, implied)
	}
	return ImageKey(max(crc32.ChecksumIEEE([]byte(strings.TrimSuffix(name, ":latest"))), 1))
}

// MainImage returns the image of the task's own container, or of the first of its set.
func (t *Task) MainImage() string {
	if t.Set && len(t.Containers) > 0 {
		return t.Containers[0].Task.Image
	}
	return t.Image
}

// HasImage reports whether the node is known to have an image.
func (n *Node) HasImage(image ImageKey) bool { return slices.Contains(n.Images, image) }

// AddImage notes an image that the node has, and forgets the oldest beyond limits.NodeImages.
func (n *Node) AddImage(image ImageKey) {
	if image != 0 && !n.HasImage(image) {
		n.Images = append([]ImageKey{image}, n.Images[:min(len(n.Images), limits.NodeImages.Max-1)]...)
	}
}

// RemoveImage forgets an image.
func (n *Node) RemoveImage(image ImageKey) {
	if i := slices.Index(n.Images, image); i >= 0 {
		n.Images = slices.Concat(n.Images[:i], n.Images[i+1:])
	}
}

// DockerConfig returns the logins in the data of an imagePullSecret, as in Docker's config.json.
func DockerConfig(data map[string]string) (config string, found bool) {
	if config, found := data[".dockerconfigjson"]; found {
		return config, true
	}
	config, found = data[".dockercfg"]
	return `{"auths":` + config + "}", found
}
