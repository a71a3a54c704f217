package rpc

import (
	"context"
	"strings"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// All namespaces share a node's images. So listing them shows what other teams run, and changing them decides it.
func (e *endpoints) serveImages() {
	serve(e, transport.ImageList, clusterReaders, e.listImages)
	serve(e, transport.ImagePull, operators, e.pullImage)
	serve(e, transport.ImageLoad, operators, e.loadImages)
	serve(e, transport.ImagePrune, operators, e.pruneImages)
	serveHere(e, transport.ServerImages, servers, e.orderImagesHere)
}

// clusterReaders allows those who may read every namespace.
func clusterReaders[R any](c caller, _ R) error {
	return c.needs(structs.RightRead, structs.AllNamespaces)
}

func (e *endpoints) listImages(ctx context.Context, r *msg.ImagesRequest) (*msg.ImagesReply, error) {
	return e.orderImages(ctx, r.Node, &msg.ImageOrder{Verb: msg.ListImages})
}

func (e *endpoints) pullImage(ctx context.Context, r *msg.PullRequest) (*msg.ImagesReply, error) {
	if r.Image == "" {
		return nil, msg.Errorf(msg.CodeInvalid, "a pull needs the name of an image")
	}
	pull := &structs.Pull{Policy: "Always"}
	for _, name := range r.Secrets {
		secret := e.Store.View().Secret(r.Namespace, name)
		if secret == nil {
			return nil, msg.RefOf("secret", r.Namespace, name).NotFound()
		}
		config, found := structs.DockerConfig(secret.Data)
		if !found {
			return nil, msg.Errorf(msg.CodeInvalid, "the Secret %s has no key .dockerconfigjson", name)
		}
		pull.Configs = append(pull.Configs, config)
	}
	return e.orderImages(ctx, r.Node, &msg.ImageOrder{Verb: msg.PullImage, Name: r.Image, Pull: pull, Stream: guardStream(ctx, e, r.Stream, operators, r)})
}

func (e *endpoints) loadImages(ctx context.Context, r *msg.LoadRequest) (*msg.ImagesReply, error) {
	return e.orderImages(ctx, r.Node, &msg.ImageOrder{Verb: msg.LoadImages, Name: r.Name, Stream: guardStream(ctx, e, r.Stream, operators, r)})
}

func (e *endpoints) pruneImages(ctx context.Context, r *msg.PruneRequest) (*msg.ImagesReply, error) {
	return e.orderImages(ctx, r.Node, &msg.ImageOrder{Verb: msg.PruneImages, Names: r.Names, All: r.All})
}

// orderImages has a node carry an order out, and tells placement what has changed.
func (e *endpoints) orderImages(ctx context.Context, name string, order *msg.ImageOrder) (*msg.ImagesReply, error) {
	node, refusal := e.Store.View().FindNode(name, (*structs.Node).Connected)
	switch {
	case refusal != nil:
		return nil, refusal
	case node.Abilities == 0:
		return nil, msg.Errorf(msg.CodeConflict, "the node %s is of the first release, which keeps no images: upgrade it, and give it -driver oci", node.Name)
	case !node.Abilities.Has(structs.ImageCache) && node.Abilities.Has(structs.Images):
		return nil, msg.Errorf(msg.CodeConflict, "the node %s leaves its images to a container engine: use that engine's own commands there, or give the node -driver oci", node.Name)
	case !node.Abilities.Has(structs.ImageCache):
		return nil, msg.Errorf(msg.CodeConflict, "the node %s keeps no images: it runs only %s, and would need -driver oci", node.Name, strings.Join(node.Drivers, " and "))
	case !node.Connected():
		return nil, msg.Errorf(msg.CodeConflict, "the node %s is away (%s), and only it can reach its images", node.Name, node.Status)
	}
	order.Node = node.ID
	reply, err := askNode(ctx, e, node.ID, transport.ClientImages, transport.ServerImages, order)
	if msg.CodeOf(err) == msg.CodeOutcomeUnknown {
		err = msg.Errorf(msg.CodeUnavailable, "the connection to the node %s broke; it is safe to try again", node.Name)
	}
	if err != nil || order.Verb == msg.ListImages || len(reply.Images) == 0 {
		return reply, err
	}
	event := msg.ImagesEvent{Node: node.ID}
	for _, image := range reply.Images {
		if order.Verb == msg.PruneImages {
			event.Removed = append(event.Removed, structs.KeyOfImage(image.Name), structs.KeyOfImage("@"+image.Digest))
		} else {
			event.Added = append(event.Added, structs.KeyOfImage(image.Name))
		}
	}
	if order.Verb == msg.PullImage {
		event.Added = append(event.Added, structs.KeyOfImage(order.Name)) // A pull by digest may be listed under a tag.
	}
	_, _ = e.write(ctx, "", event) // The work is done, and placement can do without knowing of it.
	return reply, nil
}

// orderImagesHere passes on the leader's order to a node that is connected to this server.
func (e *endpoints) orderImagesHere(ctx context.Context, order *msg.ImageOrder) (*msg.ImagesReply, error) {
	return askHere(ctx, e, order.Node, transport.ClientImages, order)
}
