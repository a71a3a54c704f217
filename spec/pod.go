package spec

import (
	"fmt"
	"math"

	"github.com/weirflow/weir/structs/limits"
)

// PodSettings are the fields that a workflow sets for all its tasks and a template for its own.
type PodSettings struct {
	NodeSelector                 map[string]string   `json:"nodeSelector,omitempty"`
	Affinity                     *Affinity           `json:"affinity,omitempty"`
	Tolerations                  []Toleration        `json:"tolerations,omitempty" merge:"Key"`
	SchedulerName                string              `json:"schedulerName,omitempty"`
	ServiceAccountName           string              `json:"serviceAccountName,omitempty"`
	AutomountServiceAccountToken *bool               `json:"automountServiceAccountToken,omitempty"`
	Executor                     *Executor           `json:"executor,omitempty"`
	HostAliases                  []HostAlias         `json:"hostAliases,omitempty" merge:"IP"`
	SecurityContext              *PodSecurityContext `json:"securityContext,omitempty"`
	Volumes                      []Volume            `json:"volumes,omitempty" merge:"Name"`
	PodSpecPatch                 string              `json:"podSpecPatch,omitempty"`
	PodResources                 *Resources          `json:"podResources,omitempty"`
	ResourceClaims               Raw                 `json:"resourceClaims,omitempty"`
}

// Executor configures Argo's own containers.
type Executor struct {
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
}

// HostAlias is a line of a task's hosts file.
type HostAlias struct {
	IP        string   `json:"ip,omitempty"`
	Hostnames []string `json:"hostnames,omitempty"`
}

// DNSConfig is a task's resolver configuration.
type DNSConfig struct {
	Nameservers []string    `json:"nameservers,omitempty"`
	Searches    []string    `json:"searches,omitempty"`
	Options     []DNSOption `json:"options,omitempty"`
}

// DNSOption is an entry of the options line of resolv.conf.
type DNSOption struct {
	Name  string  `json:"name,omitempty"`
	Value *string `json:"value,omitempty"`
}

// PodGC says when Argo deletes finished pods.
type PodGC struct {
	Strategy            string `json:"strategy,omitempty"`
	LabelSelector       Raw    `json:"labelSelector,omitempty"`
	DeleteDelayDuration string `json:"deleteDelayDuration,omitempty"`
}

// PodPatch is the part of a Kubernetes pod spec that a podSpecPatch may set.
type PodPatch struct {
	Containers                []ContainerPatch   `json:"containers,omitempty"`
	InitContainers            []ContainerPatch   `json:"initContainers,omitempty"`
	NodeSelector              map[string]*string `json:"nodeSelector,omitempty"` // null removes a label
	Resources                 *Resources         `json:"resources,omitempty"`
	Affinity                  *Affinity          `json:"affinity,omitempty"`
	Tolerations               []Toleration       `json:"tolerations,omitempty"`
	NodeName                  string             `json:"nodeName,omitempty"`
	SchedulerName             string             `json:"schedulerName,omitempty"`
	Priority                  *int32             `json:"priority,omitempty"`
	PriorityClassName         string             `json:"priorityClassName,omitempty"`
	PreemptionPolicy          string             `json:"preemptionPolicy,omitempty"`
	TopologySpreadConstraints Raw                `json:"topologySpreadConstraints,omitempty"`

	TerminationGracePeriodSeconds *int64 `json:"terminationGracePeriodSeconds,omitempty"`
	HostNetwork                   *bool  `json:"hostNetwork,omitempty"`
}

// CheckGrace checks a terminationGracePeriodSeconds.
func CheckGrace(seconds int64) error {
	if seconds < 0 {
		return fmt.Errorf("terminationGracePeriodSeconds must be at least 0, not %d", seconds)
	}
	return limits.GraceSeconds.Check("terminationGracePeriodSeconds", int(min(seconds, math.MaxInt32)))
}

// ContainerPatch changes the container of that name.
type ContainerPatch struct {
	Name      string    `json:"name,omitempty"`
	Env       []EnvVar  `json:"env,omitempty"`
	Resources Resources `json:"resources,omitzero"`
}

// MainContainer is Argo's name for the container of a container or script template.
const MainContainer = "main"
