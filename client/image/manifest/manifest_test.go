package manifest

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// documents is a registry with an index, a manifest and a config. A document names the next one's digest as NEXT.
type documents struct{ index, manifest, config string }

func linked(index, manifest, config string) documents {
	manifest = strings.ReplaceAll(manifest, "NEXT", digest.FromString(config).String())
	return documents{strings.ReplaceAll(index, "NEXT", digest.FromString(manifest).String()), manifest, config}
}

func (d documents) Manifest(_ context.Context, tagOrDigest string) (io.ReadCloser, error) {
	if tagOrDigest == "tag" {
		return io.NopCloser(strings.NewReader(d.index)), nil
	}
	return io.NopCloser(strings.NewReader(d.manifest)), nil
}

func (d documents) Blob(context.Context, ocispec.Descriptor) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(d.config)), nil
}

const (
	index    = `{"schemaVersion":2,"manifests":[{"digest":"NEXT"}]}`
	manifest = `{"schemaVersion":2,"config":{"digest":"NEXT"},"layers":[{"digest":"NEXT","size":1}]}`
)

var config = `{"config":{"User":"ada"},"rootfs":{"diff_ids":["` + digest.FromString("").String() + `"]}}`

func TestWhatIsNoImageIsRefusedWithItsCause(t *testing.T) {
	for want, d := range map[string]documents{
		"its manifest is not valid":        linked("<html>", "", ""),
		"the schema version 1":             linked(`{"schemaVersion":1,"fsLayers":[]}`, "", ""),
		"its index lists no image":         linked(`{"schemaVersion":2}`, "", ""),
		`it names the digest "../x"`:       linked(strings.Replace(index, "NEXT", "../x", 1), "", ""),
		"its manifest has the digest":      {linked(index, manifest, config).index, "{}", ""},
		"it is not a container image":      linked(index, strings.Replace(manifest, `{"digest"`, `{"mediaType":"application/vnd.cncf.helm.config.v1+json","digest"`, 1), config),
		"lists 1 layers, and its config 0": linked(index, manifest, "{}"),
		"negative size":                    linked(index, strings.Replace(manifest, `"size":1`, `"size":-1`, 1), config),
		"unsupported digest algorithm":     linked(index, manifest, strings.Replace(config, "sha256", "md5", 1)),
	} {
		if _, _, err := Resolve(t.Context(), d, "tag"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzResolve(f *testing.F) {
	f.Add(index, manifest, config)
	f.Add(`{"schemaVersion":2,"manifests":[{"digest":"NEXT","platform":{"os":"windows"}},{"platform":null}]}`, index, "")
	f.Fuzz(func(t *testing.T, index, manifest, config string) {
		d := linked(index, manifest, config)
		image, sum, err := Resolve(t.Context(), d, "tag")
		if err != nil {
			return
		}
		if sum != digest.FromString(d.index) || image.ID != image.ID.Algorithm().FromString(config) {
			t.Errorf("got the digests %s and %s", sum, image.ID)
		}
		for _, layer := range image.Layers {
			if layer.Digest.Validate() != nil || layer.DiffID.Validate() != nil || layer.Size < 0 {
				t.Errorf("got the layer %+v", layer)
			}
		}
	})
}
