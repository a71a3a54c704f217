package structs

// Abilities is a set of things that a node can do, or that a task needs of one.
type Abilities uint32

// The abilities. A new one gets a line in abilities, and one in Task.Needs.
const (
	// HostPrograms is the ability to run a task that names no image.
	HostPrograms Abilities = 1 << iota
	// Images is the ability to run a task inside its images.
	Images
	// IgnoreImages is the ability to run a task that names an image as a program of the host.
	IgnoreImages
	// AnyImage is met by Images or IgnoreImages. Tasks ask for it; nodes do not report it.
	AnyImage
	// MaskSecrets keeps the values of a task's Secrets out of its log.
	MaskSecrets
	// WholeResults reports a result whole, or says that it is too large.
	WholeResults
	// ArgumentFiles passes an argument that is too long for a command line as a file.
	ArgumentFiles
	// MoveFiles hands a drained node's logs, artifacts and claims over, and takes them in. No task needs it.
	MoveFiles
	// OwnNetworks gives each task that runs in its images a network of its own. No task needs it.
	OwnNetworks
	// ImageCache keeps images in a cache of the node's own, which `weir image` acts on. No task needs it.
	ImageCache
)

const (
	// AllAbilities are those that this version knows.
	AllAbilities Abilities = 1<<len(abilities) - 1
	// Features are those that every node of this version has, whatever its drivers.
	Features = AllAbilities &^ (HostPrograms | Images | IgnoreImages | AnyImage | OwnNetworks | ImageCache)
)

// abilities lists, in the order of the bits, each ability's name and what `weir why` says of a task that waits for it.
var abilities = [...]struct{ name, wanted string }{
	{"host-programs", "the task names no image, so it needs a node with -driver exec or -driver raw_exec"},
	{"images", "the task has an image and no command, so it needs a node with -driver oci or docker"},
	{"ignore-images", "only some of the task's containers name an image: give each one, or use a node with -ignore-images"},
	{"any-image", "the task names an image, so it needs a node with -driver oci or docker, or one with -ignore-images to run the host's program instead"},
	{"mask-secrets", "the task uses a Secret, so it needs a node that has been upgraded to mask Secrets in logs"},
	{"whole-results", "the task's result is used, so it needs a node that has been upgraded to keep results whole"},
	{"argument-files", "the task has an argument above 128 KiB, so it needs a node that has been upgraded to pass that as a file"},
	{"move-files", "a drain moves files only between nodes that have been upgraded"},
	{"own-networks", "the task needs a node that gives it a network of its own"},
	{"image-cache", "only a node with -driver oci keeps images of its own"},
}

func (a Abilities) Has(wanted Abilities) bool { return a&wanted == wanted }

// Each yields the abilities of the set that this version knows, one by one, with their names.
func (a Abilities) Each(yield func(Abilities, string) bool) {
	for bit, known := range abilities {
		if one := Abilities(1) << bit; a.Has(one) && !yield(one, known.name) {
			return
		}
	}
}

// Explain says why a task needs the first ability of the set, and which nodes have it.
func (a Abilities) Explain() string {
	for bit, known := range abilities {
		if a.Has(1 << bit) {
			return known.wanted
		}
	}
	return "the task needs a node of a newer version"
}

// WithContainer adds to a task's needs those of one more container.
// All of them run under one driver, so if only some name an image, the images must be ignored.
func (a Abilities) WithContainer(hasImage, hasCommand bool) Abilities {
	switch {
	case !hasImage:
		a |= HostPrograms
	case hasCommand:
		a |= AnyImage
	default:
		a |= Images
	}
	if a.Has(IgnoreImages) || (a.Has(HostPrograms) && a&(Images|AnyImage) != 0) {
		return a&Features | IgnoreImages
	}
	return a
}

// Needs is what a node must be able to do to run the task as it is meant.
func (t *Task) Needs() (needs Abilities) {
	if !t.Set && t.Request == nil {
		needs = t.addContainerNeeds(needs)
	}
	for _, c := range t.Containers {
		needs = c.Task.addContainerNeeds(needs)
	}
	needs |= MaskSecrets.when(len(t.Secrets) > 0)
	needs |= WholeResults.when(t.WantsResult)
	return needs
}

func (t *Task) addContainerNeeds(needs Abilities) Abilities {
	needs |= ArgumentFiles.when(t.HasLongArgument())
	return needs.WithContainer(t.Image != "", len(t.Command) > 0 || t.Script != "")
}

// when returns the abilities if they are needed, and otherwise none.
func (a Abilities) when(needed bool) Abilities {
	if needed {
		return a
	}
	return 0
}

// Offers returns the abilities that tasks may ask of the node. Nodes of the first release report none,
// so theirs follow from the names of the three drivers that it had.
func (n *Node) Offers() Abilities {
	offers := n.Abilities
	if offers == 0 {
		for _, driver := range n.Drivers {
			offers |= Images.when(driver == "docker") | HostPrograms.when(driver != "docker")
		}
	}
	return offers | AnyImage.when(offers&(Images|IgnoreImages) != 0)
}
