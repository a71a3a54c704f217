// Package support says what Weir does with each field of Argo's schema, and reports the fields of a file that it ignores or
// cannot run. Start at table, from which the manual's list is generated. Check applies it to an object.
package support

import (
	"iter"
	"strings"
)

// Verdict is what Weir does with a field. The verdict of an ignored or refused field also covers all fields below it.
type Verdict string

const (
	honoured Verdict = "as-is"
	differs  Verdict = "differs" // runs, but not quite as in Argo: only the compatibility report says so
	ignored  Verdict = "ignored" // harmless: a warning
	refused  Verdict = "refused" // an error
)

func (v Verdict) runs() bool { return v == honoured || v == differs }

// A section holds the verdicts on one type's fields.
type section struct {
	owner string // a type of package spec, or one of the sets of names below
	title string // what the documentation calls it
	rows  []row
}

// A row gives some fields the same verdict.
type row struct {
	verdict Verdict
	fields  string // JSON keys, separated by spaces
	note    string // the reason, given in messages and documentation
}

// These sets of names are values in a file, not fields, but they get verdicts in the same way.
const (
	kinds          = "kind"
	annotations    = "annotation"
	fieldPaths     = "fieldPath"
	resources      = "resource"
	resourceFields = "resource field"
	loops          = "withItems"
)

const (
	// These reasons are shared by several rows.
	noPods        = "there are no pods"
	driverNetwork = "a task's network is up to its driver"
	perContainer  = "only the resources of containers are reserved"
	noPlacement   = "placement follows resources, nodeSelector, required node affinity and tolerations alone"
	onlyReserved  = "only CPU, memory and devices are reserved"
	noMetrics     = "custom metrics are not recorded"
	noIdentity    = "tasks have no Kubernetes identity"
	nodeFolder    = "a claim is a folder on one node"
	nodeMustAllow = "it needs the node's consent, which stands in for a cluster's admission rules"
	needsCluster  = "it needs Kubernetes"
	tooMuchPower  = "ignoring it could give a task more rights than it asks for"
)

const objectFields = "apiVersion kind metadata "

var table = []section{
	{kinds, "`kind`", []row{
		{honoured, "Workflow ConfigMap Secret WorkflowTemplate ClusterWorkflowTemplate CronWorkflow PersistentVolumeClaim", ""},
		{refused, "WorkflowEventBinding EventSource EventBus Sensor", "Weir takes no events; submit through the HTTP API"},
		{refused, "Namespace ServiceAccount Role RoleBinding ClusterRole ClusterRoleBinding PersistentVolume StorageClass ResourceQuota " +
			"Pod Job CronJob Deployment StatefulSet Service Ingress Kustomization", "only Kubernetes has a use for it; leave it out"},
	}},
	{"Workflow", "Workflow", []row{{honoured, objectFields + "spec", ""}}},
	{"WorkflowTemplate", "WorkflowTemplate", []row{{honoured, objectFields + "spec", ""}}},
	{"ClusterWorkflowTemplate", "ClusterWorkflowTemplate", []row{{honoured, objectFields + "spec", ""}}},
	{"CronWorkflow", "CronWorkflow", []row{{honoured, objectFields + "spec", ""}}},
	{"CronWorkflowSpec", "CronWorkflow `spec`", []row{
		{honoured, "schedules schedule timezone when suspend concurrencyPolicy startingDeadlineSeconds " +
			"successfulJobsHistoryLimit failedJobsHistoryLimit stopStrategy workflowMetadata workflowSpec", ""},
	}},
	{"StopStrategy", "`stopStrategy`", []row{{honoured, "expression", ""}}},
	{"PersistentVolumeClaim", "PersistentVolumeClaim, `volumeClaimTemplates`", []row{
		{honoured, objectFields + "spec", ""},
		{ignored, "status", "it describes the object where it came from"},
	}},
	{"ClaimSpec", "claim `spec`", []row{
		{honoured, "volumeMode", "only Filesystem"},
		{differs, "accessModes resources", "a claim is a folder of any size on one node, where all its tasks run"},
		{ignored, "storageClassName volumeAttributesClassName", nodeFolder},
		{refused, "volumeName selector dataSource dataSourceRef", "a claim starts as an empty folder"},
	}},
	{"ConfigMap", "ConfigMap", []row{
		{honoured, objectFields + "data binaryData", ""},
		{ignored, "immutable", "any ConfigMap can be replaced"},
		{ignored, "status", "it describes the object where it came from"},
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
		{honoured, "workflows.argoproj.io/display-name weir/fail-fast-strategy weir/hold-locks weir/lease weir/ports", ""},
	}},
	{"WorkflowSpec", "`spec`", []row{
		{honoured, "entrypoint arguments templates templateDefaults workflowMetadata onExit hooks parallelism priority retryStrategy " +
			"activeDeadlineSeconds shutdown podMetadata synchronization suspend failFastStrategy ttlStrategy workflowTemplateRef " +
			"artifactRepositoryRef volumeClaimTemplates volumeClaimGC imagePullSecrets", ""},
		{honoured, "archiveLogs", "a task has the one artifact main-logs, however many containers it has"},
		{differs, "artifactGC", "OnWorkflowDeletion acts when a workflow is deleted, so one in the archive keeps its artifacts for a retry"},
		{ignored, "metrics", noMetrics},
		{ignored, "podGC podDisruptionBudget podPriorityClassName podPriority", noPods},
		{honoured, "hostNetwork", "a task that would have a network of its own needs a node with -allow-host-network"},
		{ignored, "dnsPolicy dnsConfig", driverNetwork},
		{refused, "executorPlugins", needsCluster},
	}},
	{"WorkflowTemplateRef", "`workflowTemplateRef`", []row{{honoured, "name clusterScope", ""}}},
	{"ObjectRef", "`imagePullSecrets`", []row{{honoured, "name", ""}}},
	{"VolumeClaimGC", "`volumeClaimGC`", []row{{honoured, "strategy", ""}}},
	{"TTLStrategy", "`ttlStrategy`", []row{{honoured, "secondsAfterCompletion secondsAfterSuccess secondsAfterFailure", ""}}},
	{"Synchronization", "`synchronization`", []row{{honoured, "semaphores mutexes semaphore mutex", ""}}},
	{"Semaphore", "semaphore", []row{{honoured, "configMapKeyRef database namespace", ""}}},
	{"DatabaseRef", "semaphore `database`", []row{{honoured, "key", ""}}},
	{"Mutex", "mutex", []row{{honoured, "name database namespace", ""}}},
	{"WorkflowMetadata", "`workflowMetadata`", []row{{honoured, "labels annotations labelsFrom", ""}}},
	{"LabelFrom", "`labelsFrom`", []row{{honoured, "expression", ""}}},
	{"PodSettings", "`spec` or template", []row{
		{honoured, "nodeSelector affinity tolerations volumes podSpecPatch securityContext", ""},
		{ignored, "serviceAccountName", "it grants nothing, though tags and fieldRef can read it"},
		{ignored, "automountServiceAccountToken executor", noIdentity},
		{ignored, "schedulerName", noPlacement},
		{ignored, "podResources", perContainer},
		{ignored, "hostAliases", driverNetwork},
		{refused, "resourceClaims", needsCluster},
	}},
	{"Identity", "`securityContext`", []row{
		{honoured, "runAsUser runAsGroup runAsNonRoot", ""},
		{differs, "seccompProfile appArmorProfile", "the oci driver applies Docker's seccomp profile and the docker driver both kinds, but the others apply none"},
		{ignored, "windowsOptions", "there are no Windows containers"},
		{refused, "seLinuxOptions", tooMuchPower},
	}},
	{"PodSecurityContext", "`securityContext` of a `spec` or template", []row{
		{honoured, "fsGroup supplementalGroups", ""},
		{ignored, "fsGroupChangePolicy seLinuxChangePolicy", "volumes are not relabelled"},
		{refused, "supplementalGroupsPolicy sysctls", tooMuchPower},
	}},
	{"SecurityContext", "`securityContext` of a container", []row{
		{honoured, "allowPrivilegeEscalation readOnlyRootFilesystem capabilities", ""},
		{differs, "privileged", nodeMustAllow},
		{ignored, "procMount", "/proc always has the default masks"},
	}},
	{"Capabilities", "`capabilities`", []row{
		{honoured, "drop", ""},
		{differs, "add", "for one that a container does not have anyway, " + nodeMustAllow},
	}},
	{"SecurityProfile", "`seccompProfile`, `appArmorProfile`", []row{
		{honoured, "type", ""},
		{refused, "localhostProfile", tooMuchPower},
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
		{honoured, "name secret configMap downwardAPI projected emptyDir", ""},
		{differs, "hostPath", nodeMustAllow},
		{differs, "persistentVolumeClaim", nodeFolder + ", where all its tasks run"},
		{refused, "awsElasticBlockStore azureDisk azureFile cephfs cinder csi " +
			"ephemeral fc flexVolume flocker gcePersistentDisk gitRepo glusterfs image iscsi nfs photonPersistentDisk " +
			"portworxVolume quobyte rbd scaleIO storageos vsphereVolume", "Weir has no storage plugins; mount it on the node and use hostPath"},
	}},
	{"EmptyDir", "volume `emptyDir`", []row{
		{honoured, "medium", "only Memory"},
		{differs, "sizeLimit", "it bounds only a volume in memory, on a node that may mount one"},
	}},
	{"HostPath", "volume `hostPath`", []row{{honoured, "path type", ""}}},
	{"ClaimRef", "volume `persistentVolumeClaim`", []row{{honoured, "claimName readOnly", ""}}},
	{"SecretVolume", "volume `secret`", []row{{honoured, "secretName items defaultMode optional", ""}}},
	{"ConfigMapVolume", "volume `configMap`", []row{{honoured, "defaultMode", ""}}},
	{"Projection", "volume `configMap`, projected `secret` or `configMap`", []row{{honoured, "name items optional", ""}}},
	{"ProjectedVolume", "volume `projected`", []row{{honoured, "sources defaultMode", ""}}},
	{"ProjectedSource", "projected `sources`", []row{
		{honoured, "secret configMap downwardAPI", ""},
		{refused, "serviceAccountToken clusterTrustBundle podCertificate", noIdentity + "; mount credentials from a Secret"},
	}},
	{"DownwardVolume", "volume `downwardAPI`", []row{{honoured, "defaultMode", ""}}},
	{"DownwardProjection", "volume or projected `downwardAPI`", []row{{honoured, "items", ""}}},
	{"DownwardFile", "`downwardAPI` `items`", []row{{honoured, "path fieldRef resourceFieldRef mode", ""}}},
	{"KeyToPath", "volume `items`", []row{{honoured, "key path mode", ""}}},
	{"VolumeMount", "`volumeMounts`", []row{
		{honoured, "name mountPath subPath subPathExpr readOnly", ""},
		{ignored, "recursiveReadOnly mountPropagation", "mounts do not propagate"},
	}},
	{"PodMetadata", "`podMetadata`, template `metadata`", []row{{honoured, "labels annotations", ""}}},
	{"Template", "template", []row{
		{honoured, "name inputs outputs annotations metadata container script steps dag retryStrategy timeout pendingTimeout " +
			"activeDeadlineSeconds parallelism failFastStrategy synchronization suspend archiveLocation initContainers sidecars " +
			"containerSet http memoize", ""},
		{differs, "failFast", "only a step's final, unhandled failure trips it, so retries and continueOn still work"},
		{differs, "daemon", "it gives back its locks and slots once it is ready and restarts without them, so it cannot block the steps that it serves"},
		{ignored, "metrics", noMetrics},
		{ignored, "priorityClassName priority", noPods},
		{refused, "data", "list the keys in a script, and print them as JSON"},
		{refused, "resource plugin", needsCluster},
	}},
	{"Suspend", "template `suspend`", []row{{honoured, "duration", ""}}},
	{"UserContainer", "`initContainers`, `sidecars`", []row{{honoured, "mirrorVolumeMounts", ""}}},
	{"ContainerSet", "`containerSet`", []row{{honoured, "containers volumeMounts retryStrategy", ""}}},
	{"SetMember", "`containerSet` container", []row{{honoured, "dependencies", ""}}},
	{"SetRetryStrategy", "`containerSet` `retryStrategy`", []row{{honoured, "retries duration", ""}}},
	{"HTTP", "template `http`", []row{
		{honoured, "method url headers body bodyFrom timeoutSeconds successCondition insecureSkipVerify", ""},
	}},
	{"Header", "header", []row{{honoured, "name value", ""}}},
	{"HTTPHeader", "template `http` header", []row{{honoured, "valueFrom", ""}}},
	{"HeaderSource", "header `valueFrom`", []row{{honoured, "secretKeyRef", ""}}},
	{"HTTPBody", "`bodyFrom`", []row{{honoured, "bytes", ""}}},
	{"Memoize", "`memoize`", []row{{honoured, "key maxAge cache", ""}}},
	{"Cache", "`memoize` `cache`", []row{{differs, "configMap", "the cache is a ConfigMap of the workflow's own namespace, so no other namespace can read its outputs or plant any"}}},
	{"Call", "step or task", []row{
		{honoured, "name template inline arguments when withItems withParam withSequence continueOn onExit hooks templateRef", ""},
	}},
	{"TemplateRef", "`templateRef`", []row{{honoured, "name template clusterScope", ""}}},
	{"DAGTask", "task", []row{{honoured, "dependencies depends", ""}}},
	{"DAG", "`dag`", []row{
		{honoured, "tasks target failFastStrategy", ""},
		{differs, "failFast", "written as true, it starts nothing new after an unhandled failure, where Argo's has almost no effect"},
	}},
	{loops, "`withItems`", []row{{differs, "[]", "it is a loop over nothing, where Argo runs the step once with no item"}}},
	{"Sequence", "`withSequence`", []row{{honoured, "count start end format", ""}}},
	{"ContinueOn", "`continueOn`", []row{{honoured, "failed error", ""}}},
	{"Hook", "hook", []row{{honoured, "template arguments expression templateRef", ""}}},
	{"RetryStrategy", "`retryStrategy`", []row{
		{honoured, "limit retryPolicy expression", ""},
		{differs, "backoff", "a step that holds no mutex gives its semaphores back while it waits, so others can run"},
		{differs, "affinity", "once it has failed on every node that suits it, a task takes them in turn and does not wait for another"},
	}},
	{"RetryAffinity", "`retryStrategy.affinity`", []row{{honoured, "nodeAntiAffinity", ""}}},
	{"Backoff", "`backoff`", []row{{honoured, "duration factor cap maxDuration", ""}}},
	{"Arguments", "`arguments`", []row{{honoured, "parameters artifacts", ""}}},
	{"Inputs", "`inputs`", []row{{honoured, "parameters artifacts", ""}}},
	{"Outputs", "`outputs`", []row{
		{honoured, "parameters artifacts", ""},
		{ignored, "result exitCode", "the task itself sets these outputs"},
	}},
	{"Parameter", "parameter", []row{{honoured, "name value default valueFrom globalName enum description", ""}}},
	{"ValueFrom", "parameter `valueFrom`", []row{
		{honoured, "path parameter expression configMapKeyRef supplied default", ""},
		{refused, "jsonPath jqFilter event", "it belongs to resource templates or event bindings, which need Kubernetes"},
	}},
	{"Artifact", "artifact", []row{
		{honoured, "name path from fromExpression subPath optional mode recurseMode archive globalName", ""},
		{differs, "artifactGC", "OnWorkflowDeletion acts when a workflow is deleted, so one in the archive keeps its artifacts for a retry"},
		{ignored, "deleted", "it describes the object where it came from"},
	}},
	{"Archive", "artifact `archive`", []row{{honoured, "tar zip none", ""}}},
	{"TarArchive", "`tar`", []row{{honoured, "compressionLevel", ""}}},
	{"ArtifactGC", "`artifactGC`", []row{{honoured, "strategy", ""}, {ignored, "podMetadata serviceAccountName", noPods}}},
	{"WorkflowArtifactGC", "`artifactGC` of a `spec`", []row{{ignored, "forceFinalizerRemoval podSpecPatch", noPods}}},
	{"ArtifactRepositoryRef", "`artifactRepositoryRef`", []row{{honoured, "configMap key", ""}}},
	{"ArtifactLocation", "artifact or `archiveLocation`", []row{
		{honoured, "archiveLogs raw http git s3", ""},
		{refused, "gcs azure oss hdfs artifactory plugin", "the locations are s3, http, git and raw"},
	}},
	{"RawArtifact", "artifact `raw`", []row{{honoured, "data", ""}}},
	{"HTTPArtifact", "artifact `http`", []row{
		{honoured, "url headers auth", ""},
		{ignored, "saveStreamViaFile", "it does not change what is saved"},
	}},
	{"HTTPAuth", "artifact `http` `auth`", []row{{honoured, "basicAuth clientCert oauth2", ""}}},
	{"OAuth2", "`oauth2`", []row{{honoured, "clientIDSecret clientSecretSecret tokenURLSecret scopes endpointParams", ""}}},
	{"EndpointParam", "`endpointParams`", []row{{honoured, "key value", ""}}},
	{"BasicAuth", "`basicAuth`", []row{{honoured, "usernameSecret passwordSecret", ""}}},
	{"ClientCert", "`clientCert`", []row{{honoured, "clientCertSecret clientKeySecret", ""}}},
	{"GitArtifact", "artifact `git`", []row{
		{honoured, "repo revision branch singleBranch depth fetch disableSubmodules usernameSecret passwordSecret " +
			"sshPrivateKeySecret insecureIgnoreHostKey insecureSkipTLS", ""},
	}},
	{"S3Artifact", "artifact `s3`", []row{
		{honoured, "key endpoint bucket region insecure addressingStyle accessKeySecret secretKeySecret sessionTokenSecret caSecret " +
			"createBucketIfNotPresent encryptionOptions", ""},
		{refused, "roleARN useSDKCreds", "a task does not get the node's cloud identity; use accessKeySecret and secretKeySecret"},
	}},
	{"S3Encryption", "`encryptionOptions`", []row{
		{honoured, "enableEncryption kmsKeyId kmsEncryptionContext serverSideCustomerKeySecret", ""},
	}},
	{"CreateBucket", "`createBucketIfNotPresent`", []row{{honoured, "objectLocking", ""}}},
	{"KeyRef", "`configMapKeyRef`, `secretKeyRef`", []row{{honoured, "name key optional", ""}}},
	{"Container", "`container` or `script`", []row{
		{honoured, "name image command args workingDir env envFrom resources volumeMounts imagePullPolicy readinessProbe securityContext", ""},
		{ignored, "resizePolicy", "a task's resources never change"},
		{differs, "ports", "they name ports for probes, and keep tasks that share a network apart; there are no Services to publish them"},
		{ignored, "livenessProbe startupProbe lifecycle", "only readiness probes are run"},
		{ignored, "stdin stdinOnce tty", "tasks have no input and no terminal"},
		{ignored, "terminationMessagePath terminationMessagePolicy restartPolicy restartPolicyRules", noPods},
		{refused, "volumeDevices", needsCluster},
	}},
	{"ContainerPort", "`ports`", []row{
		{honoured, "name containerPort protocol", ""},
		{ignored, "hostPort hostIP", "no port is published"},
	}},
	{"Probe", "`readinessProbe`", []row{
		{honoured, "exec httpGet tcpSocket initialDelaySeconds periodSeconds timeoutSeconds successThreshold", ""},
		{differs, "failureThreshold", "a container that has become ready stays so, since there is no Service to take it out of"},
		{ignored, "terminationGracePeriodSeconds", "a readiness probe stops nothing"},
		{refused, "grpc", "use exec, httpGet or tcpSocket"},
	}},
	{"ExecProbe", "probe `exec`", []row{{honoured, "command", ""}}},
	{"HTTPProbe", "probe `httpGet`", []row{{honoured, "scheme host port path httpHeaders", ""}}},
	{"TCPProbe", "probe `tcpSocket`", []row{{honoured, "host port", ""}}},
	{"Resources", "`resources`", []row{
		{honoured, "requests", ""},
		{honoured, "limits", "a limit also stands in for a missing request"},
		{refused, "claims", needsCluster},
	}},
	{resources, "`requests`, `limits`", []row{{ignored, "ephemeral-storage hugepages-*", onlyReserved}}},
	{"Script", "`script`", []row{{honoured, "source", ""}}},
	{"EnvVar", "`env`", []row{{honoured, "name value valueFrom", ""}}},
	{"EnvSource", "`env` `valueFrom`", []row{
		{honoured, "configMapKeyRef secretKeyRef fieldRef resourceFieldRef", ""},
		{refused, "fileKeyRef", "the environment is fixed before any container runs; have the command read the file"},
	}},
	{"FieldRef", "`fieldRef`", []row{{honoured, "apiVersion fieldPath", ""}}},
	{fieldPaths, "`fieldPath`", []row{
		{honoured, "metadata.name metadata.namespace metadata.uid metadata.labels['KEY'] metadata.annotations['KEY'] " +
			"spec.nodeName spec.serviceAccountName", ""},
		{honoured, "metadata.labels metadata.annotations", "in a volume"},
		{refused, "status.hostIP status.hostIPs status.podIP status.podIPs",
			"the environment is fixed before a task has an address; use spec.nodeName, or a daemon's ip"},
	}},
	{"ResourceFieldRef", "`resourceFieldRef`", []row{{honoured, "containerName resource divisor", ""}}},
	{resourceFields, "`resourceFieldRef` `resource`", []row{
		{honoured, "limits.cpu limits.memory requests.cpu requests.memory", ""},
		{refused, "limits.ephemeral-storage requests.ephemeral-storage limits.hugepages-* requests.hugepages-*", onlyReserved},
	}},
	{"EnvFrom", "`envFrom`", []row{{honoured, "prefix configMapRef secretRef", ""}}},
	{"OptionalRef", "`configMapRef`, `secretRef`", []row{{honoured, "name optional", ""}}},
	{"PodPatch", "`podSpecPatch`", []row{
		{honoured, "nodeSelector affinity tolerations nodeName terminationGracePeriodSeconds hostNetwork", ""},
		{honoured, "containers initContainers", "a patch changes the containers that a task has, and adds none"},
		{ignored, "resources", perContainer},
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
