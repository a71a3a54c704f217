package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"time"
)

// AbilityImageCache is among the Abilities of the nodes that the methods for images work on.
const AbilityImageCache = "image-cache"

// Image is one name in a node's cache of images.
type Image struct {
	// Name is spelled in full, with its registry and its tag or digest.
	Name string `json:"name"`
	// ID is the digest of the image's config, and so the same for all its names.
	ID string `json:"id"`
	// Digest is what follows the @ in a name that pins this image.
	Digest string `json:"digest"`
	// Bytes is the room that it takes, including the layers that it shares with others.
	Bytes int64 `json:"bytes"`
	// UsedAt is when a task or an operator last asked for it.
	UsedAt time.Time `json:"usedAt,omitzero"`
	// Loaded is set if it came from a file, and not from a registry.
	Loaded bool `json:"loaded,omitempty"`
	// Private is set if only a task with a fitting imagePullSecret may use it.
	Private bool `json:"private,omitempty"`
	// InUse is set while a task runs in it.
	InUse bool `json:"inUse,omitempty"`
}

// NodeImages is a node's answer to a request about its images.
type NodeImages struct {
	// Images are those that were listed, pulled, loaded or removed.
	Images []Image `json:"images"`
	// Bytes is the room that the node's whole cache takes now, and BudgetBytes is its -image-budget.
	Bytes       int64 `json:"bytes"`
	BudgetBytes int64 `json:"budgetBytes"`
}

func imagesPath(node string) string { return "/v1/node/" + segment(node) + "/images" }

// Images lists the images of a connected node. node is its name, its ID or the beginning of its ID.
func (c *Client) Images(ctx context.Context, node string) (*NodeImages, error) {
	images, _, err := get[*NodeImages](ctx, c, imagesPath(node), nil)
	return images, err
}

// PullOptions are the options of PullImage.
type PullOptions struct {
	// Secrets are in the client's namespace, and are used as imagePullSecrets are.
	Secrets []string
	// Progress, if set, is told how far the pull has got.
	Progress func(string)
}

// PullImage has a node ask the registry for an image, and pull what it lacks of it.
func (c *Client) PullImage(ctx context.Context, node, image string, options PullOptions) (*NodeImages, error) {
	body, err := json.Marshal(map[string]any{"image": image, "secrets": append([]string{}, options.Secrets...)})
	if err != nil {
		return nil, err
	}
	response, err := c.open(ctx, request{method: http.MethodPost, path: imagesPath(node) + "/pull", body: body, long: true})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	for decoder := json.NewDecoder(response.Body); ; {
		var line struct {
			NodeImages
			Progress string `json:"progress"`
			Error    *Error `json:"error"`
		}
		err := decoder.Decode(&line)
		switch {
		case err != nil:
			return nil, failureOf(ctx, err, false)
		case line.Error != nil:
			return nil, line.Error
		case line.Images != nil:
			return &line.NodeImages, nil
		case options.Progress != nil:
			options.Progress(line.Progress)
		}
	}
}

// LoadOptions are the options of LoadImages.
type LoadOptions struct {
	// Name, if set, is given to the archive's only image, or to the only one that has no name.
	Name string
}

// LoadImages gives a node the images in an archive, such as `docker save` writes.
// An upload that breaks off starts again only if r can seek and read at an offset, as a file can.
func (c *Client) LoadImages(ctx context.Context, node string, r io.Reader, options LoadOptions) (*NodeImages, error) {
	load := request{method: http.MethodPost, path: imagesPath(node) + "/load", query: url.Values{}, upload: newUpload(r, "application/x-tar")}
	setIfAny(load.query, "image", options.Name)
	return sendUpload[*NodeImages](ctx, c, load, WriteOptions{})
}

// PruneOptions choose the images that PruneImages removes. By default those are all that were pulled and are not in use.
type PruneOptions struct {
	// Names, if any, are the only images to remove.
	Names []string `json:"names,omitempty"`
	// All also removes those that were loaded from a file, which no registry may have.
	All bool `json:"all,omitempty"`
}

// PruneImages removes images from a node, and returns them.
func (c *Client) PruneImages(ctx context.Context, node string, options PruneOptions) (*NodeImages, error) {
	body, err := json.Marshal(options)
	if err != nil {
		return nil, err
	}
	return writeRequest[*NodeImages](ctx, c, request{method: http.MethodPost, path: imagesPath(node) + "/prune", body: body, long: true}, WriteOptions{})
}
