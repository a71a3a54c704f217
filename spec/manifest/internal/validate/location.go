package validate

import "github.com/weirflow/weir/spec"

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
