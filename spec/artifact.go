package spec

// Artifact is a named file or folder.
type Artifact struct {
	Name           string      `json:"name,omitempty"`
	Path           string      `json:"path,omitempty"`
	From           string      `json:"from,omitempty"`
	FromExpression string      `json:"fromExpression,omitempty"`
	SubPath        string      `json:"subPath,omitempty"`
	Optional       bool        `json:"optional,omitempty"`
	Mode           *int32      `json:"mode,omitempty"`
	RecurseMode    bool        `json:"recurseMode,omitempty"`
	Archive        *Archive    `json:"archive,omitempty"`
	GlobalName     string      `json:"globalName,omitempty"`
	ArtifactGC     *ArtifactGC `json:"artifactGC,omitempty"`
	Deleted        bool        `json:"deleted,omitempty"`
	ArtifactLocation
}

// Archive says how an artifact is packed.
type Archive struct {
	Tar  *TarArchive `json:"tar,omitempty"`
	Zip  *Empty      `json:"zip,omitempty"`
	None *Empty      `json:"none,omitempty"`
}

// TarArchive is a gzipped tarball.
type TarArchive struct {
	CompressionLevel *int32 `json:"compressionLevel,omitempty"`
}

// ArtifactGC says when a stored artifact is deleted.
type ArtifactGC struct {
	Strategy           ArtifactGCStrategy `json:"strategy,omitempty"`
	PodMetadata        PodMetadata        `json:"podMetadata,omitzero"`
	ServiceAccountName string             `json:"serviceAccountName,omitempty"`
}

// ArtifactGCStrategy is OnWorkflowCompletion, OnWorkflowDeletion or, by default, Never.
type ArtifactGCStrategy string

// WorkflowArtifactGC is the default for all of a workflow's artifacts.
type WorkflowArtifactGC struct {
	ArtifactGC
	ForceFinalizerRemoval bool   `json:"forceFinalizerRemoval,omitempty"`
	PodSpecPatch          string `json:"podSpecPatch,omitempty"`
}

// ArtifactRepositoryRef names the ConfigMap entry that describes the default store.
type ArtifactRepositoryRef struct {
	ConfigMap string `json:"configMap,omitempty"`
	Key       string `json:"key,omitempty"`
}

// ArtifactLocation says where an artifact's bytes are. It has at most one source.
type ArtifactLocation struct {
	ArchiveLogs *bool         `json:"archiveLogs,omitempty"`
	Raw         *RawArtifact  `json:"raw,omitempty"`
	HTTP        *HTTPArtifact `json:"http,omitempty"`
	Git         *GitArtifact  `json:"git,omitempty"`
	S3          *S3Artifact   `json:"s3,omitempty"`
	GCS         Raw           `json:"gcs,omitempty"`
	Azure       Raw           `json:"azure,omitempty"`
	OSS         Raw           `json:"oss,omitempty"`
	HDFS        Raw           `json:"hdfs,omitempty"`
	Artifactory Raw           `json:"artifactory,omitempty"`
	Plugin      Raw           `json:"plugin,omitempty"`
}

// Located reports whether any location is set.
func (l *ArtifactLocation) Located() bool {
	return l.Raw != nil || l.HTTP != nil || l.Git != nil || l.S3 != nil ||
		len(l.GCS)+len(l.Azure)+len(l.OSS)+len(l.HDFS)+len(l.Artifactory)+len(l.Plugin) > 0
}

// RawArtifact is an artifact whose content is written in the spec.
type RawArtifact struct {
	Data string `json:"data,omitempty"`
}

// HTTPArtifact is the body of a URL.
type HTTPArtifact struct {
	URL               string    `json:"url,omitempty"`
	Headers           []Header  `json:"headers,omitempty"`
	Auth              *HTTPAuth `json:"auth,omitempty"`
	SaveStreamViaFile bool      `json:"saveStreamViaFile,omitempty"`
}

// HTTPAuth holds the credentials for an HTTPArtifact.
type HTTPAuth struct {
	BasicAuth  *BasicAuth  `json:"basicAuth,omitempty"`
	ClientCert *ClientCert `json:"clientCert,omitempty"`
	OAuth2     *OAuth2     `json:"oauth2,omitempty"`
}

// BasicAuth is a user name and password.
type BasicAuth struct {
	UsernameSecret *KeyRef `json:"usernameSecret,omitempty"`
	PasswordSecret *KeyRef `json:"passwordSecret,omitempty"`
}

// ClientCert is a TLS client certificate.
type ClientCert struct {
	ClientCertSecret *KeyRef `json:"clientCertSecret,omitempty"`
	ClientKeySecret  *KeyRef `json:"clientKeySecret,omitempty"`
}

// OAuth2 is a client credentials grant.
type OAuth2 struct {
	ClientIDSecret     *KeyRef         `json:"clientIDSecret,omitempty"`
	ClientSecretSecret *KeyRef         `json:"clientSecretSecret,omitempty"`
	TokenURLSecret     *KeyRef         `json:"tokenURLSecret,omitempty"`
	Scopes             []string        `json:"scopes,omitempty"`
	EndpointParams     []EndpointParam `json:"endpointParams,omitempty"`
}

// EndpointParam is an extra parameter of a token request.
type EndpointParam struct {
	Key   string `json:"key,omitempty"`
	Value string `json:"value,omitempty"`
}

// GitArtifact is a checkout.
type GitArtifact struct {
	Repo                  string   `json:"repo,omitempty"`
	Revision              string   `json:"revision,omitempty"`
	Branch                string   `json:"branch,omitempty"`
	SingleBranch          bool     `json:"singleBranch,omitempty"`
	Depth                 *int64   `json:"depth,omitempty"`
	Fetch                 []string `json:"fetch,omitempty"`
	DisableSubmodules     bool     `json:"disableSubmodules,omitempty"`
	UsernameSecret        *KeyRef  `json:"usernameSecret,omitempty"`
	PasswordSecret        *KeyRef  `json:"passwordSecret,omitempty"`
	SSHPrivateKeySecret   *KeyRef  `json:"sshPrivateKeySecret,omitempty"`
	InsecureIgnoreHostKey bool     `json:"insecureIgnoreHostKey,omitempty"`
	InsecureSkipTLS       bool     `json:"insecureSkipTLS,omitempty"`
}

// S3Artifact is an object, or all objects under a prefix. With only a key, it is in the default store.
type S3Artifact struct {
	Key                      string        `json:"key,omitempty"`
	Endpoint                 string        `json:"endpoint,omitempty"`
	Bucket                   string        `json:"bucket,omitempty"`
	Region                   string        `json:"region,omitempty"`
	Insecure                 *bool         `json:"insecure,omitempty"`
	AddressingStyle          string        `json:"addressingStyle,omitempty"`
	AccessKeySecret          *KeyRef       `json:"accessKeySecret,omitempty"`
	SecretKeySecret          *KeyRef       `json:"secretKeySecret,omitempty"`
	SessionTokenSecret       *KeyRef       `json:"sessionTokenSecret,omitempty"`
	CASecret                 *KeyRef       `json:"caSecret,omitempty"`
	RoleARN                  string        `json:"roleARN,omitempty"`
	UseSDKCreds              bool          `json:"useSDKCreds,omitempty"`
	CreateBucketIfNotPresent *CreateBucket `json:"createBucketIfNotPresent,omitempty"`
	EncryptionOptions        *S3Encryption `json:"encryptionOptions,omitempty"`
}

// CreateBucket asks for a missing bucket to be made.
type CreateBucket struct {
	ObjectLocking bool `json:"objectLocking,omitempty"`
}

// S3Encryption configures encryption by the store.
type S3Encryption struct {
	EnableEncryption            bool    `json:"enableEncryption,omitempty"`
	KMSKeyID                    string  `json:"kmsKeyId,omitempty"`
	KMSEncryptionContext        string  `json:"kmsEncryptionContext,omitempty"`
	ServerSideCustomerKeySecret *KeyRef `json:"serverSideCustomerKeySecret,omitempty"`
}
