package driver

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/user"
	"slices"
	"strconv"
	"syscall"

	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// noGroup is the group of a user whom the host does not know. Kubernetes uses 0, which here would open the host's files to the task.
const noGroup = 65534

// agentUID and agentGID are who the agent runs as. A supervisor's IDs are mapped only after it has started, so these are not variables.
func agentUID() int64 { return int64(os.Geteuid()) }
func agentGID() int64 { return int64(os.Getegid()) }

// Rights is what a driver of host programs makes of a task's security context.
type Rights struct {
	process.Privileges
	ReadOnlyRoot bool
	// FSGroup, if set, is to own the task's volumes.
	FSGroup *int64
}

// CheckProgram returns the rights with which a job can run as a program of the host. It refuses a job that has no command,
// or that would get more rights than it asks for. It adds a note if the job gets fewer.
func CheckProgram(kind Kind, job *Job) (Rights, error) {
	if len(job.Task.Command) == 0 && job.Task.Script == "" {
		return Rights{}, fmt.Errorf("the %s driver needs `command`: it runs the host's programs, so it cannot use the entrypoint of image %q", kind.Name, job.Task.Image)
	}
	if job.Task.Security == nil {
		return Rights{}, nil
	}
	rights, err := grant(kind, job)
	if err != nil {
		return Rights{}, fmt.Errorf("securityContext: %w", err)
	}
	return rights, nil
}

// grant works out the rights of a job. Only root, in a private view, can run it as another user.
func grant(kind Kind, job *Job) (r Rights, err error) {
	asked := job.Task.Security
	if err := errors.Join(CheckIDs(asked), checkProfiles(kind.Name, job)); err != nil {
		return r, err
	}
	uid := agentUID()
	if kind.PrivateView && agentUID() == 0 {
		r.User = credential(asked)
		r.FSGroup = asked.FSGroup
		if r.User != nil {
			uid = int64(r.User.Uid)
		}
	} else if err := checkSameUser(job); err != nil {
		return r, err
	}
	if is(asked.RunAsNonRoot, true) && (uid == 0 || is(asked.RunAsUser, 0)) {
		return r, errors.New("runAsNonRoot is set, and the task would run as root; set runAsUser to another user")
	}
	r.ReadOnlyRoot = is(asked.ReadOnlyRootFilesystem, true)
	if r.ReadOnlyRoot && !kind.PrivateView {
		return r, fmt.Errorf("the %s driver cannot honour readOnlyRootFilesystem; the exec driver can", kind.Name)
	}
	r.NoNew = is(asked.AllowPrivilegeEscalation, false)
	var added []string
	if asked.Capabilities != nil {
		added = asked.Capabilities.Add
		if r.Dropped, err = process.DroppedCapabilities(asked.Capabilities.Drop, added); err != nil {
			return r, err
		}
	}
	if uid != 0 && (len(added) > 0 || is(asked.Privileged, true)) {
		job.Note("the task does not run as root, so privileged and capabilities.add give it nothing")
	}
	if agentUID() != 0 && r.Dropped != 0 {
		// A task that is not root has no capabilities to drop, and NoNew keeps it from gaining any.
		r.Dropped, r.NoNew = 0, true
	}
	if r.Restricts() && !process.CanRestrict {
		return r, errors.New("allowPrivilegeEscalation: false and capabilities.drop need Linux")
	}
	return r, nil
}

// is reports whether an optional field is set to this value.
func is[T comparable](field *T, value T) bool { return field != nil && *field == value }

// ExtraGroups are those besides the primary one.
func ExtraGroups(asked *structs.Security) []int64 {
	if asked.FSGroup == nil {
		return asked.Groups
	}
	return append(slices.Clone(asked.Groups), *asked.FSGroup)
}

// CheckIDs refuses a number that no user or group can have.
func CheckIDs(asked *structs.Security) error {
	ids := slices.Clone(ExtraGroups(asked))
	for _, id := range []*int64{asked.RunAsUser, asked.RunAsGroup} {
		if id != nil {
			ids = append(ids, *id)
		}
	}
	for _, id := range ids {
		if id < 0 || id > math.MaxInt32 {
			return fmt.Errorf("%d is not the ID of a user or a group", id)
		}
	}
	return nil
}

func checkProfiles(name string, job *Job) error {
	asked := job.Task.Security
	check := func(field string, profile *spec.SecurityProfile) error {
		if profile == nil || profile.Type == "Unconfined" {
			return nil
		}
		if profile.Type != "RuntimeDefault" {
			return fmt.Errorf("the %s driver cannot honour %s", name, field)
		}
		job.Note(fmt.Sprintf("%s is RuntimeDefault, and the %s driver's default is to have none", field, name))
		return nil
	}
	if HasSELinuxOptions(asked) {
		return fmt.Errorf("the %s driver cannot honour seLinuxOptions", name)
	}
	return errors.Join(check("seccompProfile", asked.SeccompProfile), check("appArmorProfile", asked.AppArmorProfile))
}

// HasSELinuxOptions reports whether a security context sets any.
func HasSELinuxOptions(asked *structs.Security) bool {
	options := string(asked.SELinuxOptions)
	return options != "" && options != "{}" && options != "null"
}

// credential returns nil if the task asks for no user and no group.
func credential(asked *structs.Security) *syscall.Credential {
	groups := ExtraGroups(asked)
	if asked.RunAsUser == nil && asked.RunAsGroup == nil && len(groups) == 0 {
		return nil
	}
	c := &syscall.Credential{Uid: uint32(agentUID()), Gid: uint32(agentGID())}
	if asked.RunAsUser != nil {
		c.Uid, c.Gid = uint32(*asked.RunAsUser), primaryGroup(*asked.RunAsUser)
	}
	if asked.RunAsGroup != nil {
		c.Gid = uint32(*asked.RunAsGroup)
	}
	for _, group := range groups {
		c.Groups = append(c.Groups, uint32(group))
	}
	return c
}

func primaryGroup(uid int64) uint32 {
	if known, err := user.LookupId(strconv.FormatInt(uid, 10)); err == nil {
		if gid, err := strconv.ParseUint(known.Gid, 10, 32); err == nil {
			return uint32(gid)
		}
	}
	return noGroup
}

// checkSameUser checks a task that can only run as the agent's user. If it asks for root, it merely gets fewer rights.
// If it asks for any other user, it would get rights that this user lacks, and so is refused.
func checkSameUser(job *Job) error {
	const remedy = "only the exec driver of an agent that is root can change that"
	asked := job.Task.Security
	switch {
	case is(asked.RunAsUser, 0) && agentUID() != 0:
		job.Note(fmt.Sprintf("runAsUser is 0, but the task runs as the agent's user, %d", agentUID()))
		return nil
	case asked.RunAsUser != nil && *asked.RunAsUser != agentUID():
		return fmt.Errorf("runAsUser is %d, but the task would run as the agent's user, %d; %s", *asked.RunAsUser, agentUID(), remedy)
	case asked.RunAsGroup != nil && *asked.RunAsGroup != agentGID():
		return fmt.Errorf("runAsGroup is %d, but the task would have the agent's group, %d; %s", *asked.RunAsGroup, agentGID(), remedy)
	}
	groups, _ := os.Getgroups() // A failure costs at most a needless note.
	for _, group := range ExtraGroups(asked) {
		if group != agentGID() && !slices.Contains(groups, int(group)) {
			job.Note(fmt.Sprintf("the task is not in group %d; %s", group, remedy))
		}
	}
	return nil
}
