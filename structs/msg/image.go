package msg

import "github.com/weirflow/weir/structs"

// Image is one name in a node's cache of images.
type Image struct {
	// ID is the digest of its config, and Digest that of its index or manifest.
	Name, ID, Digest string
	// Bytes includes the layers that it shares with others.
	Bytes int64
	// UsedAt is when a task or an operator last asked for it.
	UsedAt structs.Time
	// Loaded is set if it came from a file, and not from a registry. Private is set if only a task with a Secret may use it.
	Loaded, Private, InUse bool
}

// ImagesRequest lists the images of the node that it names.
type ImagesRequest struct{ Node string }

// PullRequest pulls an image on a node. Each part of its stream is a line of progress.
type PullRequest struct {
	Node, Image string
	// Secrets are in Namespace, and are used as imagePullSecrets are.
	Namespace string
	Secrets   []string
	Stream
}

// LoadRequest gives a node the images in the archive that its stream carries. Name, if set, is for the only image, or the only one without a name.
type LoadRequest struct {
	Node, Name string
	Stream
}

// PruneRequest removes the named images from a node. Without names it removes those that were pulled and are not in use,
// and with All also those that were loaded.
type PruneRequest struct {
	Node  string
	Names []string
	All   bool
}

// ImageVerb is what an ImageOrder does.
type ImageVerb string

const (
	ListImages  ImageVerb = "list"
	PullImage   ImageVerb = "pull"
	LoadImages  ImageVerb = "load"
	PruneImages ImageVerb = "prune"
)

// ImageOrder takes any of the requests above from the leader to a node's supervisor. Doing it twice does no harm.
type ImageOrder struct {
	Node structs.NodeID
	Verb ImageVerb
	// Name is the image to pull, or as in a LoadRequest.
	Name string
	Pull *structs.Pull
	// Names and All are as in a PruneRequest.
	Names []string
	All   bool
	Stream
}

// ImagesReply has the images that were listed, pulled, loaded or removed.
type ImagesReply struct {
	Images []Image
	// Bytes is the room that the whole cache takes now, and Budget what it may take.
	Bytes, Budget int64
}

// ImagesEvent says which images an operator has put on a node, or taken off it.
type ImagesEvent struct {
	Node           structs.NodeID
	Added, Removed []structs.ImageKey
}

func (ImagesEvent) event() {}
