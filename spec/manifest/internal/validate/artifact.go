package validate

import (
	"compress/gzip"
	"path"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// checkArtifacts checks what all artifacts have in common, and calls more for the checks that depend on their role.
func checkArtifacts(list []spec.Artifact, owner position, more func(spec.Artifact, position)) {
	if len(list) == 0 {
		return
	}
	unique := newNameSet("artifact", parameterForm)
	for i, a := range list {
		at := owner.Field("artifacts").Index(i)
		unique.add(a.Name, at)
		checkGlobalName(a.GlobalName, at)
		checkLocation(&a.ArtifactLocation, "the artifact", at)
		checkArchive(a.Archive, at.Field("archive"))
		checkArtifactGC(a.ArtifactGC, at.Field("artifactGC"))
		checkMode(at, "mode", a.Mode)
		for _, field := range []string{"path", "subPath"} {
			if slices.Contains(strings.Split(at.Field(field).Text(), "/"), "..") {
				at.Field(field).Errorf("the %s of an artifact may not hold \"..\"", field)
			}
		}
		if a.From != "" && !lang.HasTag(a.From) {
			at.Field("from").Errorf("from must be a tag that names an artifact, such as {{steps.make.outputs.artifacts.%s}}", a.Name)
		}
		more(a, at)
	}
}

// checkHasAddress checks that an http or git artifact has a URL, unless it is optional.
func checkHasAddress(a spec.Artifact, at position) {
	if a.HTTP != nil && !a.Optional {
		require(at.Field("http"), "an http artifact", "url", a.HTTP.URL)
	}
	if a.Git != nil && !a.Optional {
		require(at.Field("git"), "a git artifact", "repo", a.Git.Repo)
	}
}

func checkArchive(a *spec.Archive, at position) {
	checkAtMostOne(at, "archive", "tar", "zip", "none")
	if a == nil || a.Tar == nil {
		return
	}
	if level := a.Tar.CompressionLevel; level != nil && (*level < gzip.HuffmanOnly || *level > gzip.BestCompression) {
		at.Field("tar").Field("compressionLevel").Errorf("compressionLevel must be between %d and %d, not %d",
			gzip.HuffmanOnly, gzip.BestCompression, *level)
	}
}

// checkOutputArtifact checks that an output has the right source: a file in a task, or a call's output in a group.
func checkOutputArtifact(a spec.Artifact, at position, body spec.Body) {
	checkArtifactPath(a, at, body)
	checkHasAddress(a, at)
	switch from := checkAtMostOne(at, "the artifact", "from", "fromExpression"); {
	case body.IsGroup() && len(from) == 0 && a.From+a.FromExpression == "" && !a.Located():
		at.Field("from").Errorf("the output artifact %q of a %s template needs from or fromExpression", a.Name, body)
	case body.IsPod():
		checkWritable(at)
		for _, field := range from {
			at.Field(field).Key().Warnf("%s has no effect on an output of a %s template, which comes from its path", field, body)
		}
	}
}

func checkArtifactGC(gc *spec.ArtifactGC, at position) {
	if gc != nil {
		checkOneOf(at.Field("strategy"), "artifactGC.strategy", gc.Strategy, "OnWorkflowCompletion", "OnWorkflowDeletion", "Never")
	}
}

// checkArtifactPath checks that an input or output has a path if its template runs a task, and none if not.
func checkArtifactPath(a spec.Artifact, at position, body spec.Body) {
	switch {
	case a.Path == "" && body.IsPod() && body != spec.BodyData:
		at.Field("path").Errorf("the artifact %q of a %s template needs a path", a.Name, body)
	case a.Path != "" && (body.IsGroup() || body == spec.BodySuspend):
		at.Field("path").Key().Errorf("the artifact %q of a %s template cannot have a path", a.Name, body)
	}
}

// checkDistinctPaths checks that no two of a container's mounts and input artifacts are at one path.
func checkDistinctPaths(t *template, mounts []spec.VolumeMount, container position) {
	taken := map[string]int{}
	claim := func(where string, at position) {
		if where == "" {
			return
		}
		if line, ok := taken[path.Clean(where)]; ok {
			at.Errorf("the path %s is already used on line %d", where, line)
		}
		taken[path.Clean(where)] = at.Line()
	}
	for i, m := range mounts {
		claim(m.MountPath, container.Field("volumeMounts").Index(i).Field("mountPath"))
	}
	for i, a := range t.Inputs.Artifacts {
		claim(a.Path, t.at.Field("inputs").Field("artifacts").Index(i).Field("path"))
	}
}

var locations = []string{"raw", "http", "git", "s3", "gcs", "azure", "oss", "hdfs", "artifactory", "plugin"}

// checkLocation checks the location of an artifact, or an archiveLocation. what names it in messages.
func checkLocation(l *spec.ArtifactLocation, what string, at position) {
	checkAtMostOne(at, what, locations...)
	if h := l.HTTP; h != nil {
		at := at.Field("http")
		checkURL(h.URL, at.Field("url"))
		for i, entry := range h.Headers {
			checkHeader(entry, at.Field("headers").Index(i))
		}
		checkHTTPAuth(h.Auth, at.Field("auth"))
	}
	if g := l.Git; g != nil {
		at := at.Field("git")
		checkAtLeast(at, "depth", g.Depth, 0)
		if g.SingleBranch {
			require(at, "singleBranch", "branch", g.Branch)
		}
		checkKeyRef(g.UsernameSecret, at, "usernameSecret")
		checkKeyRef(g.PasswordSecret, at, "passwordSecret")
		checkKeyRef(g.SSHPrivateKeySecret, at, "sshPrivateKeySecret")
	}
	if s := l.S3; s != nil {
		at := at.Field("s3")
		checkOneOf(at.Field("addressingStyle"), "addressingStyle", s.AddressingStyle, "path", "virtual-hosted")
		if s.AccessKeySecret == nil || s.SecretKeySecret == nil { // one of them may come from a merge
			checkBothOrNeither(at, "accessKeySecret", "secretKeySecret")
		}
		checkKeyRef(s.AccessKeySecret, at, "accessKeySecret")
		checkKeyRef(s.SecretKeySecret, at, "secretKeySecret")
		checkKeyRef(s.SessionTokenSecret, at, "sessionTokenSecret")
		checkKeyRef(s.CASecret, at, "caSecret")
		if e := s.EncryptionOptions; e != nil {
			checkKeyRef(e.ServerSideCustomerKeySecret, at.Field("encryptionOptions"), "serverSideCustomerKeySecret")
			checkAtMostOne(at.Field("encryptionOptions"), "encryptionOptions", "kmsKeyId", "serverSideCustomerKeySecret")
		}
	}
}

func checkHTTPAuth(auth *spec.HTTPAuth, at position) {
	if auth == nil {
		return
	}
	if basic := auth.BasicAuth; basic != nil {
		checkKeyRef(basic.UsernameSecret, at.Field("basicAuth"), "usernameSecret")
		checkKeyRef(basic.PasswordSecret, at.Field("basicAuth"), "passwordSecret")
	}
	if grant := auth.OAuth2; grant != nil {
		checkKeyRef(grant.ClientIDSecret, at.Field("oauth2"), "clientIDSecret")
		checkKeyRef(grant.ClientSecretSecret, at.Field("oauth2"), "clientSecretSecret")
		checkKeyRef(grant.TokenURLSecret, at.Field("oauth2"), "tokenURLSecret")
	}
	if cert := auth.ClientCert; cert != nil {
		at := at.Field("clientCert")
		checkBothOrNeither(at, "clientCertSecret", "clientKeySecret")
		checkKeyRef(cert.ClientCertSecret, at, "clientCertSecret")
		checkKeyRef(cert.ClientKeySecret, at, "clientKeySecret")
	}
}

// checkBothOrNeither reports an object that sets only one of two fields.
func checkBothOrNeither(at position, a, b string) {
	if set := writtenFields(at, a, b); len(set) == 1 && !at.Damaged() {
		at.Field(set[0]).Key().Errorf("%s and %s go together", a, b)
	}
}

// checkWritable reports a location that nothing can be saved to.
func checkWritable(at position) {
	for _, field := range writtenFields(at, "raw", "git") {
		at.Field(field).Key().Errorf("nothing can be saved to a %s location: use s3 or http, or leave the location out", field)
	}
}
