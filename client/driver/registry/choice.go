package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/rawexec"
	"github.com/weirflow/weir/client/image"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/network"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/client/userns"
	"github.com/weirflow/weir/structs"
)

// engineTimeout is how long the search for an engine that nobody asked for may delay a node's start.
const engineTimeout = time.Second

// Pool holds the drivers that one supervisor has made. They outlast the agent that asked for them, as their tasks do.
type Pool struct {
	// Images is the node's cache. It works once an agent has chosen a driver that keeps images.
	Images *image.Store

	kinds    []driver.Kind
	slot     datadir.Slot
	reaper   *process.Reaper
	networks *network.Node

	mu sync.Mutex
	// made is keyed by a driver's name and the address of its engine.
	made map[[2]string]func() (driver.Driver, error)
}

// NewPool returns a pool whose drivers keep their files in slot.
func NewPool(slot datadir.Slot, reaper *process.Reaper) *Pool {
	return &Pool{
		Images: image.NewStore(userns.Mapping(), reaper),
		kinds:  kinds, slot: slot, reaper: reaper, networks: network.NewNode(slot), made: map[[2]string]func() (driver.Driver, error){},
	}
}

// DrainNetworks waits for what ended tasks still have to deliver, which the supervisor's exit would lose.
func (p *Pool) DrainNetworks() { p.networks.Drain() }

// Request is what an agent asks for.
type Request struct {
	Node structs.NodeID
	Env  []string
	// Names may be empty, which asks for the best drivers that work. NoFallback then refuses all but the best for host programs.
	Names        []string
	NoFallback   bool
	IgnoreImages bool
	Images       image.Settings
}

// Choice is the drivers of one agent: one for images, one for host programs, or both.
type Choice struct {
	Names        []string
	Images, Host driver.Instance
	Abilities    structs.Abilities
	// Networks reaches the tasks that the supervisor gave a network of their own.
	Networks *network.Node
	// Fallback says why the best driver for host programs does not work, if another stands in for it and none runs images.
	Fallback string
	// NoImages says why the last driver for images that was tried does not work, if none does.
	NoImages string
}

// Choose makes the drivers that an agent asks for. It fails if one that was asked for by name does not work.
func (p *Pool) Choose(request Request) (*Choice, error) {
	c := &Choice{Names: request.Names, Abilities: structs.Features, Networks: p.networks}
	named := len(request.Names) > 0
	for _, kind := range candidates(p.kinds, request.Names, structs.HostPrograms) {
		host, err := p.get(context.Background(), kind, request)
		if err == nil {
			c.Host = host
			c.Abilities |= structs.HostPrograms
			break
		}
		if named || request.NoFallback {
			return nil, fmt.Errorf("the %s driver does not work here (%w); `-driver %s` runs tasks as plain processes", kind.Name, err, AlwaysWorks)
		}
		c.Fallback = err.Error()
	}
	// A fallback never ignores images: that would open the host's files to a task that was written for a container.
	if request.IgnoreImages && c.Host.Driver != nil && c.Fallback == "" {
		c.Abilities |= structs.IgnoreImages
	}

	ctx := context.Background()
	if !named {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, engineTimeout)
		defer cancel()
	}
	for _, kind := range candidates(p.kinds, request.Names, structs.Images) {
		// A driver that needs no engine works almost anywhere, and would leave nothing to ignore.
		if !named && request.IgnoreImages && !kind.UsesEngine() {
			continue
		}
		images, err := p.get(ctx, kind, request)
		if err == nil {
			c.Images, c.Fallback, c.NoImages = images, "", ""
			c.Abilities |= structs.Images
			if sharer, ok := images.Driver.(driver.NetworkSharer); !ok || !sharer.SharesNetwork(context.Background()) {
				c.Abilities |= structs.OwnNetworks
			}
			break
		}
		err = fmt.Errorf("the %s driver does not work here: %w", kind.Name, err)
		if named {
			return nil, err
		}
		c.NoImages = err.Error()
	}
	if c.Images.KeepsImages() {
		request.Images.Env = request.Env
		if err := p.Images.Configure(request.Images); err != nil {
			return nil, err
		}
		c.Abilities |= structs.ImageCache
	}
	if !named {
		c.Names = slices.DeleteFunc([]string{c.Images.Name, c.Host.Name}, func(name string) bool { return name == "" })
	}
	return c, nil
}

// get returns a driver, and makes it if this is the first call for its kind and engine.
func (p *Pool) get(ctx context.Context, kind driver.Kind, request Request) (_ driver.Instance, err error) {
	// A driver removes its owner's containers that it does not know, so each slot must be an owner of its own.
	setup := driver.Setup{Owner: string(request.Node) + p.slot.Suffix(), TasksDir: p.slot.Tasks(), Dir: p.slot.Driver(kind.Name), Reaper: p.reaper, Images: p.Images}
	setup.Networks = p.networks
	if kind.UsesEngine() {
		if setup.Engine, err = kind.FindEngine(ctx, func(name string) string { return driver.Getenv(request.Env, name) }); err != nil {
			return driver.Instance{}, err
		}
	}
	key := [2]string{kind.Name, setup.Engine}
	p.mu.Lock()
	if p.made[key] == nil {
		p.made[key] = sync.OnceValues(func() (driver.Driver, error) { return kind.New(setup) })
	}
	once := p.made[key]
	p.mu.Unlock()
	made, err := once()
	if kind.PrivateView {
		err = userns.Explain(err)
	}
	return driver.Instance{Driver: made, Kind: kind, Engine: setup.Engine}, err
}

// HoldTurn keeps this supervisor's tasks away from the host paths of a task that the supervisor in another slot runs.
// It returns nil if the task's driver shares no files. The name is empty if that is not known yet.
func (p *Pool) HoldTurn(allocation *structs.Allocation, name string, slot datadir.Slot) *driver.Turn {
	if name != "" && !Lookup(name).SharesHostFiles {
		return nil
	}
	sharing, _ := p.get(context.Background(), rawexec.Kind, Request{}) // This driver always works.
	return sharing.Driver.(*rawexec.Driver).HoldTurn(allocation, slot.Tasks())
}

// Pick returns the driver that runs all of a task's containers. Placement sends no task that Pick refuses. But `weir run`
// and servers of the first release may, and the node may have restarted with other drivers since the task was placed.
func (c *Choice) Pick(containers []structs.Container) (none driver.Instance, _ error) {
	withImage := slices.IndexFunc(containers, func(c structs.Container) bool { return c.Task.Image != "" })
	without := slices.IndexFunc(containers, func(c structs.Container) bool { return c.Task.Image == "" })
	switch {
	case withImage < 0 && !c.Abilities.Has(structs.HostPrograms):
		return none, fmt.Errorf("the task names no image, and this node has only the %s driver: "+
			"name one, or give the agent `-driver raw_exec` or, on Linux, `-driver exec` too", c.Images.Name)
	case withImage >= 0 && without < 0 && c.Abilities.Has(structs.Images):
		return c.Images, nil
	case withImage < 0 || c.Abilities.Has(structs.IgnoreImages):
		return c.Host, nil
	case c.Abilities.Has(structs.Images):
		problem := "an image is needed, since another of the task's containers has one and all run under " + c.Images.Name
		return none, errors.New(driver.AboutContainer(containers[without].Name, problem))
	case c.Fallback != "":
		return none, fmt.Errorf("the task names the image %q, and the exec driver does not work here (%s); "+
			"pass `-driver raw_exec` to run it as a plain process on this machine", containers[withImage].Task.Image, c.Fallback)
	case c.NoImages != "":
		return none, fmt.Errorf("the task names the image %q, no container engine answers, and %s; "+
			"pass `-driver exec` to run the host's program instead", containers[withImage].Task.Image, c.NoImages)
	default:
		return none, fmt.Errorf("the task names the image %q, and this node runs none: give the agent `-driver oci` or `-driver docker`, "+
			"or `-ignore-images` to run the host's program instead", containers[withImage].Task.Image)
	}
}
