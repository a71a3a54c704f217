// Package manifest reads the documents that describe an image: its index, its manifest and its config. Start with Resolve.
package manifest

import (
	"bytes"
	"cmp"
	"context"
	_ "crypto/sha256" // A digest is valid only if its hash is linked in.
	_ "crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/weirflow/weir/structs/limits"
)

// MediaTypes are the kinds of index and manifest that Resolve reads.
var MediaTypes = []string{
	ocispec.MediaTypeImageIndex, "application/vnd.docker.distribution.manifest.list.v2+json",
	ocispec.MediaTypeImageManifest, "application/vnd.docker.distribution.manifest.v2+json",
}

var configTypes = []string{"", ocispec.MediaTypeImageConfig, "application/vnd.docker.container.image.v1+json", "application/octet-stream"}

// Image is an image for this machine.
type Image struct {
	// ID is the digest of the config.
	ID     digest.Digest
	Config ocispec.ImageConfig
	// Layers start with the lowest.
	Layers []Layer
}

// Layer is a tarball of changes.
type Layer struct {
	// Descriptor is of the tarball as it is stored, which may be compressed.
	ocispec.Descriptor
	// DiffID is the digest of the plain tarball.
	DiffID digest.Digest
}

// Source has the parts of an image. Its callers verify what it returns.
type Source interface {
	Manifest(ctx context.Context, tagOrDigest string) (io.ReadCloser, error)
	Blob(ctx context.Context, blob ocispec.Descriptor) (io.ReadCloser, error)
}

// document has the fields of both an index and a manifest.
type document struct {
	SchemaVersion int
	Manifests     []ocispec.Descriptor
	Config        ocispec.Descriptor
	Layers        []ocispec.Descriptor
}

// Resolve finds this machine's image under a tag or a digest. It also returns the digest that the tag stands for.
func Resolve(ctx context.Context, source Source, tagOrDigest string) (*Image, digest.Digest, error) {
	return resolve(ctx, source, tagOrDigest, nil)
}

// resolve also takes the platform that an index has given for the digest, if any.
func resolve(ctx context.Context, source Source, tagOrDigest string, label *ocispec.Platform) (*Image, digest.Digest, error) {
	var top digest.Digest
	for range limits.ImageIndexDepth.Max + 1 {
		data, err := read(source.Manifest(ctx, tagOrDigest))
		if err != nil {
			return nil, "", err
		}
		sum := digest.FromBytes(data)
		if strings.Contains(tagOrDigest, ":") {
			sum = digest.Digest(tagOrDigest)
		}
		top = cmp.Or(top, sum)
		var parsed document
		if err := decode("manifest", data, sum, &parsed); err != nil {
			return nil, "", err
		}
		if parsed.SchemaVersion != 2 {
			return nil, "", fmt.Errorf("its manifest has the schema version %d, and only 2 is supported", parsed.SchemaVersion)
		}
		if parsed.Config.Digest != "" {
			image, err := assemble(ctx, source, parsed.Config, parsed.Layers, label)
			return image, top, err
		}
		chosen, err := choose(parsed.Manifests)
		if err != nil {
			return nil, "", err
		}
		tagOrDigest, label = chosen.Digest.String(), chosen.Platform
	}
	return nil, "", &limits.ExceededError{Limit: limits.ImageIndexDepth, What: "the nesting of its indexes"}
}

// isAttachment reports whether an index's entry is only about an image, like a signature. It may have the image's platform.
func isAttachment(entry ocispec.Descriptor) bool {
	return !slices.Contains(configTypes, entry.ArtifactType) || entry.Annotations["io.containerd.manifest.subject"] != ""
}

// choose returns the entry of an index that suits this machine best.
func choose(entries []ocispec.Descriptor) (best ocispec.Descriptor, _ error) {
	entries = slices.DeleteFunc(entries, isAttachment)
	if len(entries) == 0 {
		return best, errors.New("its index lists no image")
	}
	best = slices.MaxFunc(entries, func(a, b ocispec.Descriptor) int {
		if order := fit(a.Platform) - fit(b.Platform); order != 0 || fit(a.Platform) != newerProcessor {
			return order
		}
		return strings.Compare(b.Platform.Variant, a.Platform.Variant) // The lowest asks for the least.
	})
	if fit(best.Platform) != otherPlatform {
		return best, validate(best.Digest)
	}
	var offered []ocispec.Platform
	for _, entry := range entries {
		offered = append(offered, *entry.Platform)
	}
	return best, wrongPlatform(offered...)
}

// These say how sure an image is to run here.
const (
	otherPlatform = iota
	unknownPlatform
	newerProcessor // such as amd64/v3
	ownPlatform
)

func fit(p *ocispec.Platform) int {
	switch {
	case p == nil:
		return unknownPlatform
	case cmp.Or(p.OS, "linux") != "linux" || cmp.Or(aliases[p.Architecture], p.Architecture, runtime.GOARCH) != runtime.GOARCH:
		return otherPlatform
	case p.Variant == "" || p.Variant == "v1" || p.Variant == "v8":
		return ownPlatform
	default:
		return newerProcessor
	}
}

var aliases = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

func wrongPlatform(offered ...ocispec.Platform) error {
	var names []string
	for _, p := range offered {
		if p.OS != "unknown" { // Those are attestations.
			names = append(names, path.Join(p.OS, p.Architecture, p.Variant))
		}
	}
	return fmt.Errorf("it is built for %s, and this node is linux/%s", limits.Shorten(cmp.Or(strings.Join(names, ", "), "no platform"), 300), runtime.GOARCH)
}

// assemble reads an image's config, and pairs it with its layers. label is the platform that an index has given, if any.
// That counts for more than the config, which in a cross-compiled image often names the platform of the machine that built it.
func assemble(ctx context.Context, source Source, config ocispec.Descriptor, layers []ocispec.Descriptor, label *ocispec.Platform) (*Image, error) {
	if !slices.Contains(configTypes, config.MediaType) {
		return nil, fmt.Errorf("it is not a container image: its config has the type %.100q", config.MediaType)
	}
	if err := cmp.Or(validate(config.Digest), limits.ImageLayers.Check("the number of its layers", len(layers))); err != nil {
		return nil, err
	}
	data, err := read(source.Blob(ctx, config))
	if err != nil {
		return nil, err
	}
	var parsed struct {
		ocispec.Platform
		Config ocispec.ImageConfig
		RootFS ocispec.RootFS
	}
	if err := decode("config", data, config.Digest, &parsed); err != nil {
		return nil, err
	}
	if (label == nil || label.Architecture == "") && fit(&parsed.Platform) == otherPlatform {
		return nil, wrongPlatform(parsed.Platform)
	}
	if len(parsed.RootFS.DiffIDs) != len(layers) {
		return nil, fmt.Errorf("its manifest lists %d layers, and its config %d", len(layers), len(parsed.RootFS.DiffIDs))
	}
	image := &Image{ID: config.Digest, Config: parsed.Config}
	for i, blob := range layers {
		layer := Layer{blob, parsed.RootFS.DiffIDs[i]}
		if err := cmp.Or(validate(layer.Digest), validate(layer.DiffID), limits.ImageBytes.Check("the size of a layer", int(layer.Size))); err != nil {
			return nil, err
		}
		if layer.Size < 0 {
			return nil, fmt.Errorf("its layer %s has a negative size", layer.Digest)
		}
		image.Layers = append(image.Layers, layer)
	}
	return image, nil
}

// read reads and closes a document that has just been opened.
func read(body io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var data bytes.Buffer
	_, err = data.ReadFrom(io.LimitReader(body, int64(limits.ImageDocumentBytes.Max)+1))
	return data.Bytes(), cmp.Or(err, limits.ImageDocumentBytes.Check("its index, manifest or config", data.Len()))
}

func decode(what string, data []byte, want digest.Digest, into any) error {
	if err := validate(want); err != nil {
		return err
	}
	if got := want.Algorithm().FromBytes(data); got != want {
		return fmt.Errorf("its %s has the digest %s instead of %s", what, got, want)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("its %s is not valid: %w", what, err)
	}
	return nil
}

func validate(sum digest.Digest) error {
	if err := sum.Validate(); err != nil {
		return fmt.Errorf("it names the digest %.150q: %w", sum, err)
	}
	return nil
}
