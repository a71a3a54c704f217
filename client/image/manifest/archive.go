package manifest

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/weirflow/weir/structs/limits"
)

// maxName is more than the length of any name that matters in an archive. Longer ones are not kept in memory.
const maxName = 255

// Archive is a tarball of images, as `docker save` writes it or in the OCI layout. It is a Source.
type Archive struct {
	spool *os.File
	files map[string]ocispec.Descriptor
	links map[string]string
	// offsets say where in the spool each content is.
	offsets map[digest.Digest]int64
}

// Listed is one image of an archive.
type Listed struct {
	*Image
	Names []reference.Named
	// Digest is that of its index or manifest. An archive of an older Docker has neither.
	Digest digest.Digest
}

// ReadArchive copies the files of a plain tarball to an empty spool, since the one that lists the others may come last.
func ReadArchive(tarball io.Reader, spool *os.File) (*Archive, error) {
	a := &Archive{spool: spool, files: map[string]ocispec.Descriptor{}, links: map[string]string{}, offsets: map[digest.Digest]int64{}}
	entries, buffer := tar.NewReader(tarball), make([]byte, 256<<10)
	var offset int64
	for count := 1; ; count++ {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return a, nil
		}
		if err != nil {
			return nil, fmt.Errorf("it is not a whole tarball: %w", err)
		}
		if err := cmp.Or(limits.ImageFiles.Check("the number of its entries", count), limits.ImageBytes.Check("its size", int(max(h.Size, offset+h.Size)))); err != nil {
			return nil, err
		}
		name := path.Join("/", h.Name)
		if len(name) > maxName || len(h.Linkname) > maxName {
			continue
		}
		switch h.Typeflag {
		case tar.TypeSymlink:
			a.links[name] = path.Join(path.Dir(name), h.Linkname)
		case tar.TypeLink:
			a.links[name] = path.Join("/", h.Linkname)
		case tar.TypeReg:
			sum := digest.SHA256.Digester()
			if _, err := io.CopyBuffer(io.MultiWriter(spool, sum.Hash()), entries, buffer); err != nil {
				return nil, fmt.Errorf("copying %s: %w", name[1:], err)
			}
			a.files[name], a.offsets[sum.Digest()] = ocispec.Descriptor{Digest: sum.Digest(), Size: h.Size}, offset
			offset += h.Size
		}
	}
}

// Images lists what the archive holds for this machine.
func (a *Archive) Images(ctx context.Context) ([]Listed, error) {
	var index struct{ Manifests []ocispec.Descriptor }
	if err := a.decode(ocispec.ImageIndexFile, &index); err != nil {
		return nil, err
	}
	if len(index.Manifests) > 0 {
		return a.fromLayout(ctx, index.Manifests)
	}
	return a.fromDocker(ctx)
}

func (a *Archive) fromLayout(ctx context.Context, entries []ocispec.Descriptor) (listed []Listed, _ error) {
	// Entries with one name are the platforms of one image.
	type group struct {
		name string
		only digest.Digest
	}
	var groups []group
	members := map[group][]ocispec.Descriptor{}
	for _, entry := range slices.DeleteFunc(entries, isAttachment) {
		g := group{name: cmp.Or(entry.Annotations["io.containerd.image.name"], entry.Annotations[ocispec.AnnotationRefName])}
		if !isWhole(g.name) && entry.Platform == nil {
			g = group{only: entry.Digest}
		}
		if members[g] == nil {
			groups = append(groups, g)
		}
		members[g] = append(members[g], entry)
	}
	if len(groups) == 0 {
		return nil, errors.New("its index lists no image")
	}
	for _, g := range groups {
		chosen, err := choose(members[g])
		if err != nil {
			return nil, err
		}
		image, sum, err := resolve(ctx, a, chosen.Digest.String(), chosen.Platform)
		if err != nil {
			return nil, err
		}
		one := Listed{Image: image, Digest: sum}
		if name, err := reference.ParseDockerRef(g.name); err == nil && isWhole(g.name) {
			one.Names = []reference.Named{name}
		}
		listed = append(listed, one)
	}
	return listed, nil
}

// isWhole reports whether a layout's name has a repository. Often it is only a tag, such as latest.
func isWhole(name string) bool { return strings.ContainsAny(name, ":/") }

func (a *Archive) fromDocker(ctx context.Context) (listed []Listed, _ error) {
	var entries []struct {
		Config           string
		RepoTags, Layers []string
	}
	if err := a.decode("manifest.json", &entries); err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, errors.New("it lists no image in manifest.json or index.json, so it is neither from `docker save` nor an OCI layout")
	}
	for _, entry := range entries {
		var blobs []ocispec.Descriptor
		for _, name := range append([]string{entry.Config}, entry.Layers...) {
			blob, err := a.find(name)
			if err != nil {
				return nil, err
			}
			blobs = append(blobs, blob)
		}
		// The config vouches for the layers, and only its file's name vouches for the config.
		named := digest.NewDigestFromEncoded(digest.SHA256, strings.TrimPrefix(strings.TrimSuffix(path.Base(entry.Config), ".json"), "sha256:"))
		if named.Validate() == nil && named != blobs[0].Digest {
			return nil, fmt.Errorf("its config has the digest %s instead of %s", blobs[0].Digest, named)
		}
		image, err := assemble(ctx, a, blobs[0], blobs[1:], nil)
		if err != nil {
			return nil, err
		}
		one := Listed{Image: image}
		for _, tag := range entry.RepoTags {
			name, err := reference.ParseDockerRef(tag)
			if err != nil {
				return nil, fmt.Errorf("its tag %.300q is not valid: %w", tag, err)
			}
			one.Names = append(one.Names, name)
		}
		listed = append(listed, one)
	}
	return listed, nil
}

// decode leaves into as it is if there is no such file.
func (a *Archive) decode(name string, into any) error {
	if _, err := a.find(name); err != nil {
		return nil
	}
	data, err := read(a.open(name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("its %s is not valid: %w", name, err)
	}
	return nil
}

func (a *Archive) find(name string) (ocispec.Descriptor, error) {
	clean := path.Join("/", name)
	file, found := a.files[cmp.Or(a.links[clean], clean)]
	if !found {
		return file, fmt.Errorf("it lacks the file %.300q", name)
	}
	return file, nil
}

func (a *Archive) open(name string) (io.ReadCloser, error) {
	file, err := a.find(name)
	return io.NopCloser(io.NewSectionReader(a.spool, a.offsets[file.Digest], file.Size)), err
}

func (a *Archive) Manifest(_ context.Context, sum string) (io.ReadCloser, error) {
	return a.open(path.Join(ocispec.ImageBlobsDir, strings.Replace(sum, ":", "/", 1)))
}

func (a *Archive) Blob(ctx context.Context, blob ocispec.Descriptor) (io.ReadCloser, error) {
	if offset, found := a.offsets[blob.Digest]; found {
		return io.NopCloser(io.NewSectionReader(a.spool, offset, blob.Size)), nil
	}
	return a.Manifest(ctx, blob.Digest.String())
}
