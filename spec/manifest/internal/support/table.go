// Package support says what Weir does with each field of Argo's schema, and reports the fields
// of a file that it ignores or cannot run.
package support

import (
	"iter"
	"strings"
)

// verdict is what Weir does with a field. Unless the field is honoured, it covers all beneath it too.
type verdict int

const (
	honoured verdict = iota
	ignored          // harmless: a warning
	notYet           // an error when running, a warning when linting
	refused          // an error
)

// A section holds the verdicts on one type's fields.
type section struct {
	owner string // a type of package spec, or one of the sets of names below
	title string // what the documentation calls it
	rows  []row
}

type row struct {
	verdict verdict
	fields  string // JSON keys, separated by spaces
	note    string // the reason, given in messages and documentation
}

// Sets of names that are values in a file, and get verdicts as fields do.
const (
	kinds       = "kind"
	annotations = "annotation"
	fieldPaths  = "fieldPath"
	resources   = "resource"
)

const (
	noPods       = "there are no pods"
	hostNetwork  = "tasks use the node's network"
	noImages     = "no image is pulled"
	onlyMain     = "only the resources of the container main are reserved"
	noPlacement  = "placement follows resources, nodeSelector, required node affinity and tolerations alone"
	onlyFiles    = "a volume can hold only Secrets and ConfigMaps"
	noMetrics    = "custom metrics are not recorded"
	noIdentity   = "tasks have no Kubernetes identity"
	noArchive    = "logs stay on the node that ran the task"
	needsCluster = "it needs Kubernetes"
	tooMuchPower = "ignoring it could give a task more rights than it asks for"
)

const objectFields = "apiVersion kind metadata "

var table = []section{
	{kinds, "`kind`", []row{
		{honoured, "Workflow ConfigMap Secret", ""},
		{notYet, "WorkflowTemplate ClusterWorkflowTemplate CronWorkflow PersistentVolumeClaim", ""},
		{refused, "WorkflowEventBinding", "Weir takes no events; submit through the HTTP API"},
	}},
	{"Workflow", "Workflow", []row{{honoured, objectFields + "spec", ""}}},
	{"ConfigMap", "ConfigMap", []row{
		{honoured, objectFields + "data", ""},
		{ignored, "immutable", "any ConfigMap can be replaced"},
		{notYet, "binaryData", ""},
	}},
	{"Secret", "Secret", []row{
		{honoured, objectFields + "type data stringData", ""},
		{ignored, "immutable", "any Secret can be replaced"},
	}},
	{"ObjectMeta", "`metadata`", []row{
		{honoured, "name generateName namespace labels annotations", ""},
		{ignored, "uid resourceVersion generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds " +
			"selfLink finalizers ownerReferences managedFields", "such metadata belongs to the cluster that the object came from"},
	}},
	{annotations, "annotations", []row{
		{honoured, "workflows.argoproj.io/display-name weir/fail-fast-strategy weir/hold-locks weir/lease", ""},
	}},
	{"WorkflowSpec", "`spec`", []row{
		{honoured, "entrypoint arguments templates templateDefaults workflowMetadata onExit hooks parallelism priority " +
			"retryStrategy activeDeadlineSeconds shutdown podMetadata synchronization suspend failFastStrategy ttlStrategy", ""},
		{ignored, "archiveLogs", noArchive},
		{ignored, "metrics", noMetrics},
		{ignored, "podGC podDisruptionBudget podPriorityClassName podPriority", noPods},
		{ignored, "imagePullSecrets", noImages},
		{ignored, "hostNetwork dnsPolicy dnsConfig", hostNetwork},
		{notYet, "workflowTemplateRef artifactRepositoryRef artifactGC volumeClaimTemplates volumeClaimGC", ""},
		{refused, "executorPlugins", needsCluster},
	}},
	{"TTLStrategy", "`ttlStrategy`", []row{{honoured, "secondsAfterCompletion secondsAfterSuccess secondsAfterFailure", ""}}},
	{"Synchronization", "`synchronization`", []row{{honoured, "semaphores mutexes semaphore mutex", ""}}},
	{"Semaphore", "semaphore", []row{{honoured, "configMapKeyRef database namespace", ""}}},
	{"DatabaseRef", "semaphore `database`", []row{{honoured, "key", ""}}},
	{"Mutex", "mutex", []row{{honoured, "name database namespace", ""}}},
	{"WorkflowMetadata", "`workflowMetadata`", []row{{honoured, "labels annotations labelsFrom", ""}}},
	{"LabelFrom", "`labelsFrom`", []row{{honoured, "expression", ""}}},
	{"PodSettings", "`spec` or template", []row{
		{honoured, "nodeSelector affinity tolerations volumes podSpecPatch", ""},
		{ignored, "serviceAccountName", "it grants nothing, though tags and fieldRef can read it"},
		{ignored, "automountServiceAccountToken executor", noIdentity},
		{ignored, "schedulerName", noPlacement},
		{ignored, "podResources", onlyMain},
		{ignored, "hostAliases", hostNetwork},
		{notYet, "securityContext", tooMuchPower},
		{refused, "resourceClaims", needsCluster},
	}},
	{"Affinity", "`affinity`", []row{{honoured, "nodeAffinity", ""}, {ignored, "podAffinity podAntiAffinity", noPlacement}}},
	{"NodeAffinity", "`nodeAffinity`", []row{
		{honoured, "requiredDuringSchedulingIgnoredDuringExecution", ""},
		{ignored, "preferredDuringSchedulingIgnoredDuringExecution", noPlacement},
	}},
	{"NodeSelector", "required node affinity", []row{{honoured, "nodeSelectorTerms", ""}}},
	{"NodeSelectorTerm", "`nodeSelectorTerms`", []row{{honoured, "matchExpressions matchFields", ""}}},
	{"Requirement", "`matchExpressions`, `matchFields`", []row{{honoured, "key operator values", ""}}},
	{"Toleration", "`tolerations`", []row{
		{honoured, "key operator value effect", ""},
		{ignored, "tolerationSeconds", "a taint never evicts a running task"},
	}},
	{"Volume", "volume", []row{
		{honoured, "name secret configMap projected", ""},
		{notYet, "emptyDir hostPath persistentVolumeClaim awsElasticBlockStore azureDisk azureFile cephfs cinder csi downwardAPI " +
			"ephemeral fc flexVolume flocker gcePersistentDisk gitRepo glusterfs image iscsi nfs photonPersistentDisk " +
			"portworxVolume quobyte rbd scaleIO storageos vsphereVolume", onlyFiles},
	}},
	{"SecretVolume", "volume `secret`", []row{{honoured, "secretName items defaultMode optional", ""}}},
	{"ConfigMapVolume", "volume `configMap`", []row{{honoured, "defaultMode", ""}}},
	{"Projection", "volume `configMap`, projected `secret` or `configMap`", []row{{honoured, "name items optional", ""}}},
	{"ProjectedVolume", "volume `projected`", []row{{honoured, "sources defaultMode", ""}}},
	{"ProjectedSource", "projected `sources`", []row{
		{honoured, "secret configMap", ""},
		{notYet, "downwardAPI serviceAccountToken clusterTrustBundle podCertificate", onlyFiles},
	}},
	{"KeyToPath", "volume `items`", []row{{honoured, "key path mode", ""}}},
	{"VolumeMount", "`volumeMounts`", []row{
		{honoured, "name mountPath subPath readOnly", ""},
		{ignored, "recursiveReadOnly mountPropagation", "a mount is a read-only copy"},
		{notYet, "subPathExpr", ""},
	}},
	{"PodMetadata", "`podMetadata`, template `metadata`", []row{{honoured, "labels annotations", ""}}},
	{"Template", "template", []row{
		{honoured, "name inputs outputs annotations metadata container script steps dag retryStrategy timeout " +
			"pendingTimeout activeDeadlineSeconds parallelism failFast failFastStrategy synchronization suspend", ""},
		{ignored, "archiveLocation", noArchive},
		{ignored, "metrics", noMetrics},
		{ignored, "priorityClassName priority", noPods},
		{notYet, "containerSet http data memoize daemon initContainers sidecars", ""},
		{refused, "resource plugin", needsCluster},
	}},
	{"Suspend", "template `suspend`", []row{{honoured, "duration", ""}}},
	{"Call", "step or task", []row{
		{honoured, "name template inline arguments when withItems withParam withSequence continueOn onExit hooks", ""},
		{notYet, "templateRef", ""},
	}},
	{"DAGTask", "task", []row{{honoured, "dependencies depends", ""}}},
	{"DAG", "`dag`", []row{{honoured, "tasks target failFast failFastStrategy", ""}}},
	{"Sequence", "`withSequence`", []row{{honoured, "count start end format", ""}}},
	{"ContinueOn", "`continueOn`", []row{{honoured, "failed error", ""}}},
	{"Hook", "hook", []row{{honoured, "template arguments expression", ""}, {notYet, "templateRef", ""}}},
	{"RetryStrategy", "`retryStrategy`", []row{
		{honoured, "limit retryPolicy expression backoff", ""},
		{ignored, "affinity", "an attempt may run on any node"},
	}},
	{"Backoff", "`backoff`", []row{{honoured, "duration factor cap maxDuration", ""}}},
	{"Arguments", "`arguments`", []row{{honoured, "parameters", ""}, {notYet, "artifacts", ""}}},
	{"Inputs", "`inputs`", []row{{honoured, "parameters", ""}, {notYet, "artifacts", ""}}},
	{"Outputs", "`outputs`", []row{
		{honoured, "parameters", ""},
		{ignored, "result exitCode", "the task itself sets these outputs"},
		{notYet, "artifacts", ""},
	}},
	{"Parameter", "parameter", []row{{honoured, "name value default valueFrom globalName enum description", ""}}},
	{"ValueFrom", "parameter `valueFrom`", []row{
		{honoured, "path parameter expression configMapKeyRef supplied default", ""},
		{refused, "jsonPath jqFilter event", "it belongs to resource templates or event bindings, which need Kubernetes"},
	}},
	{"KeyRef", "`configMapKeyRef`, `secretKeyRef`", []row{{honoured, "name key optional", ""}}},
	{"Container", "`container` or `script`", []row{
		{honoured, "name image command args workingDir env envFrom resources volumeMounts", ""},
		{ignored, "resizePolicy", "a task's resources never change"},
		{ignored, "imagePullPolicy", noImages},
		{ignored, "ports", hostNetwork},
		{ignored, "readinessProbe livenessProbe startupProbe lifecycle", "probes and lifecycle handlers are not run"},
		{ignored, "stdin stdinOnce tty", "tasks have no input and no terminal"},
		{ignored, "terminationMessagePath terminationMessagePolicy restartPolicy restartPolicyRules", noPods},
		{notYet, "securityContext", tooMuchPower},
		{refused, "volumeDevices", needsCluster},
	}},
	{"Resources", "`resources`", []row{
		{honoured, "requests", ""},
		{honoured, "limits", "a limit stands in for a missing request, and is not enforced"},
		{refused, "claims", needsCluster},
	}},
	{resources, "`requests`, `limits`", []row{{ignored, "ephemeral-storage hugepages-*", "only CPU, memory and devices are reserved"}}},
	{"Script", "`script`", []row{{honoured, "source", ""}}},
	{"EnvVar", "`env`", []row{{honoured, "name value valueFrom", ""}}},
	{"EnvSource", "`env` `valueFrom`", []row{
		{honoured, "configMapKeyRef secretKeyRef fieldRef", ""},
		{notYet, "resourceFieldRef fileKeyRef", ""},
	}},
	{"FieldRef", "`fieldRef`", []row{{honoured, "apiVersion fieldPath", ""}}},
	{fieldPaths, "`fieldPath`", []row{
		{honoured, "metadata.name metadata.namespace metadata.uid metadata.labels['KEY'] metadata.annotations['KEY'] " +
			"spec.nodeName spec.serviceAccountName", ""},
		{notYet, "status.hostIP status.hostIPs status.podIP status.podIPs", ""},
	}},
	{"EnvFrom", "`envFrom`", []row{{honoured, "prefix configMapRef secretRef", ""}}},
	{"OptionalRef", "`configMapRef`, `secretRef`", []row{{honoured, "name optional", ""}}},
	{"PodPatch", "`podSpecPatch`", []row{
		{honoured, "containers nodeSelector affinity tolerations nodeName", ""},
		{ignored, "resources", onlyMain},
		{ignored, "initContainers", "there are no init containers to patch"},
		{ignored, "schedulerName priority priorityClassName preemptionPolicy topologySpreadConstraints", noPlacement},
	}},
	{"ContainerPatch", "`podSpecPatch` container", []row{{honoured, "name env resources", ""}}},
}

type field struct{ owner, key string }

var rows = func() map[field]*row {
	index := map[field]*row{}
	for _, s := range table {
		for i, r := range s.rows {
			for key := range strings.FieldsSeq(r.fields) {
				index[field{s.owner, key}] = &s.rows[i]
			}
		}
	}
	return index
}()

// namesOf yields the names that have a verdict under owner.
func namesOf(owner string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for f := range rows {
			if f.owner == owner && !yield(f.key) {
				return
			}
		}
	}
}
