package http

import (
	"cmp"
	"reflect"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

var imageRoutes = []Route{
	route("GET /v1/node/{name}/images", "listImages", NeedsReadAll, replies(listImages), "Ask a node which images it keeps").stateless(),
	route("POST /v1/node/{name}/images/pull", "pullImage", NeedsOperator, pullHandler,
		"Have a node pull an image. The reply has one JSON object a line: any number of progress, and then the result or an error.",
		param("namespace", anyText, "The namespace of the Secrets.")).stateless(),
	route("POST /v1/node/{name}/images/load", "loadImages", NeedsOperator, withFile(loadImages, "application/x-tar"),
		"Give a node the images in an archive. That is one of `docker save`, or a tarball of an OCI layout, plain or compressed.",
		param("image", anyText, "A name for the archive's only image, or for the only one that has none.")).stateless(),
	route("POST /v1/node/{name}/images/prune", "pruneImages", NeedsOperator, withOptions(pruneImages), "Remove images that no task uses from a node").stateless(),
}

func apiImages(reply *msg.ImagesReply) api.NodeImages {
	images := make([]api.Image, len(reply.Images))
	for n, i := range reply.Images {
		images[n] = api.Image{Name: i.Name, ID: i.ID, Digest: i.Digest, Bytes: i.Bytes, UsedAt: i.UsedAt.Std(), Loaded: i.Loaded, Private: i.Private, InUse: i.InUse}
	}
	return api.NodeImages{Images: images, Bytes: reply.Bytes, BudgetBytes: reply.Budget}
}

func listImages(c *call) (api.NodeImages, error) {
	return askAs(c, transport.ImageList, &msg.ImagesRequest{Node: c.name()}, apiImages)
}

func pruneImages(c *call, o api.PruneOptions) (api.NodeImages, error) {
	return askAs(c, transport.ImagePrune, &msg.PruneRequest{Node: c.name(), Names: o.Names, All: o.All}, apiImages)
}

// loadImages reads the body only as the node asks for it, which is after the leader has checked the caller's rights.
func loadImages(c *call) (api.NodeImages, error) {
	u := &upload{body: c.Upload()}
	images, err := askAs(c, transport.ImageLoad, &msg.LoadRequest{Node: c.name(), Name: c.Query.Get("image"), Stream: msg.Stream{Exchange: u.next}}, apiImages)
	if u.read > 0 && !u.ended {
		u.body.Discard()
	}
	return images, err
}

type pullOptions struct {
	// Image is named as in a template.
	Image string `json:"image"`
	// Secrets are used as imagePullSecrets are.
	Secrets []string `json:"secrets,omitempty"`
}

// pullProgress says how far a pull has got.
type pullProgress struct {
	// Progress is a text for people.
	Progress string `json:"progress"`
}

var pullHandler = Handler{
	Body:  jsonOf[pullOptions](),
	Reply: Payload{Media: []string{ndjson}, Types: []reflect.Type{reflect.TypeFor[pullProgress](), reflect.TypeFor[api.NodeImages](), reflect.TypeFor[streamFailure]()}},
	serve: pullImage,
}

// pullImage begins its reply only with the first line, so an early failure has its own status.
func pullImage(c *call) error {
	o, begun, encoder := optionsOf[pullOptions](c), false, wire.NewEncoder(c.Stream())
	send := func(line any) error {
		begun = true
		c.Writer.Header().Set("Content-Type", ndjson)
		return cmp.Or(encoder.Encode(line), c.Stream().Flush())
	}
	request := &msg.PullRequest{Node: c.name(), Image: o.Image, Namespace: c.namespace(), Secrets: o.Secrets}
	request.Exchange = func(part msg.Part) (msg.Part, error) { return msg.Part{}, send(pullProgress{string(part.Data)}) }
	images, err := askAs(c, transport.ImagePull, request, apiImages)
	// These writes fail if the connection has, and then there is nobody to tell.
	switch {
	case err == nil:
		_ = send(images)
	case begun:
		_ = send(streamFailure{apiError(c.Classify(err))})
	default:
		return err
	}
	return nil
}
