package validate

import (
	"compress/gzip"
	"path"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// artifacts checks what all artifacts have in common, and hands each to more.
func artifacts(list []spec.Artifact, owner place, more func(spec.Artifact, place)) {
	if len(list) == 0 {
		return
	}
	unique := newNames("artifact", parameterForm)
	for i, a := range list {
		at := owner.Field("artifacts").Index(i)
		unique.add(a.Name, at)
		globalName(a.GlobalName, at)
		location(&a.ArtifactLocation, "the artifact", at)
		archive(a.Archive, at.Field("archive"))
		artifactGC(a.ArtifactGC, at.Field("artifactGC"))
		mode(at, "mode", a.Mode)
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

// addressed checks that an artifact's location says where to go.
func addressed(a spec.Artifact, at place) {
	if a.HTTP != nil && !a.Optional {
		require(at.Field("http"), "an http artifact", "url", a.HTTP.URL)
	}
	if a.Git != nil && !a.Optional {
		require(at.Field("git"), "a git artifact", "repo", a.Git.Repo)
	}
}

func archive(a *spec.Archive, at place) {
	atMostOne(at, "archive", "tar", "zip", "none")
	if a == nil || a.Tar == nil {
		return
	}
	if level := a.Tar.CompressionLevel; level != nil && (*level < gzip.HuffmanOnly || *level > gzip.BestCompression) {
		at.Field("tar").Field("compressionLevel").Errorf("compressionLevel must be between %d and %d, not %d",
			gzip.HuffmanOnly, gzip.BestCompression, *level)
	}
}

// outputArtifact checks that an output comes from what its template has: files, or the outputs of its calls.
func outputArtifact(a spec.Artifact, at place, body spec.Body) {
	artifactPath(a, at, body)
	addressed(a, at)
	switch from := atMostOne(at, "the artifact", "from", "fromExpression"); {
	case body.IsGroup() && len(from) == 0 && a.From+a.FromExpression == "" && !a.Located():
		at.Field("from").Errorf("the output artifact %q of a %s template needs from or fromExpression", a.Name, body)
	case body.IsPod():
		writable(at)
		for _, field := range from {
			at.Field(field).Key().Warnf("%s has no effect on an output of a %s template, which comes from its path", field, body)
		}
	}
}

func artifactGC(gc *spec.ArtifactGC, at place) {
	if gc != nil {
		oneOf(at.Field("strategy"), "artifactGC.strategy", gc.Strategy, "OnWorkflowCompletion", "OnWorkflowDeletion", "Never")
	}
}

// artifactPath checks that an input or output has a path exactly if its template has files.
func artifactPath(a spec.Artifact, at place, body spec.Body) {
	switch {
	case a.Path == "" && body.IsPod() && body != spec.BodyData:
		at.Field("path").Errorf("the artifact %q of a %s template needs a path", a.Name, body)
	case a.Path != "" && (body.IsGroup() || body == spec.BodySuspend):
		at.Field("path").Key().Errorf("the artifact %q of a %s template cannot have a path", a.Name, body)
	}
}

// distinctPaths checks that no two of a container's mounts and input artifacts are at one path.
func distinctPaths(t *template, mounts []spec.VolumeMount, container place) {
	taken := map[string]int{}
	claim := func(where string, at place) {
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

// location checks where the artifact or the archiveLocation at is.
func location(l *spec.ArtifactLocation, what string, at place) {
	atMostOne(at, what, locations...)
	if h := l.HTTP; h != nil {
		at := at.Field("http")
		webAddress(h.URL, at.Field("url"))
		for i, entry := range h.Headers {
			header(entry, at.Field("headers").Index(i))
		}
		httpAuth(h.Auth, at.Field("auth"))
	}
	if g := l.Git; g != nil {
		at := at.Field("git")
		atLeast(at, "depth", g.Depth, 0)
		if g.SingleBranch {
			require(at, "singleBranch", "branch", g.Branch)
		}
		keyRef(g.UsernameSecret, at, "usernameSecret")
		keyRef(g.PasswordSecret, at, "passwordSecret")
		keyRef(g.SSHPrivateKeySecret, at, "sshPrivateKeySecret")
	}
	if s := l.S3; s != nil {
		at := at.Field("s3")
		oneOf(at.Field("addressingStyle"), "addressingStyle", s.AddressingStyle, "path", "virtual-hosted")
		if s.AccessKeySecret == nil || s.SecretKeySecret == nil { // one of them may come from a merge
			together(at, "accessKeySecret", "secretKeySecret")
		}
		keyRef(s.AccessKeySecret, at, "accessKeySecret")
		keyRef(s.SecretKeySecret, at, "secretKeySecret")
		keyRef(s.SessionTokenSecret, at, "sessionTokenSecret")
		keyRef(s.CASecret, at, "caSecret")
		if e := s.EncryptionOptions; e != nil {
			keyRef(e.ServerSideCustomerKeySecret, at.Field("encryptionOptions"), "serverSideCustomerKeySecret")
			atMostOne(at.Field("encryptionOptions"), "encryptionOptions", "kmsKeyId", "serverSideCustomerKeySecret")
		}
	}
}

func httpAuth(auth *spec.HTTPAuth, at place) {
	if auth == nil {
		return
	}
	if basic := auth.BasicAuth; basic != nil {
		keyRef(basic.UsernameSecret, at.Field("basicAuth"), "usernameSecret")
		keyRef(basic.PasswordSecret, at.Field("basicAuth"), "passwordSecret")
	}
	if grant := auth.OAuth2; grant != nil {
		keyRef(grant.ClientIDSecret, at.Field("oauth2"), "clientIDSecret")
		keyRef(grant.ClientSecretSecret, at.Field("oauth2"), "clientSecretSecret")
		keyRef(grant.TokenURLSecret, at.Field("oauth2"), "tokenURLSecret")
	}
	if cert := auth.ClientCert; cert != nil {
		at := at.Field("clientCert")
		together(at, "clientCertSecret", "clientKeySecret")
		keyRef(cert.ClientCertSecret, at, "clientCertSecret")
		keyRef(cert.ClientKeySecret, at, "clientKeySecret")
	}
}

// together reports an object that sets only one of two fields.
func together(at place, a, b string) {
	if set := written(at, a, b); len(set) == 1 && !at.Damaged() {
		at.Field(set[0]).Key().Errorf("%s and %s go together", a, b)
	}
}

// writable reports a location that nothing can be saved to.
func writable(at place) {
	for _, field := range written(at, "raw", "git") {
		at.Field(field).Key().Errorf("nothing can be saved to a %s location: use s3 or http, or leave the location out", field)
	}
}
